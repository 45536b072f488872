"""Agreement between models, and the networks that rank them."""
