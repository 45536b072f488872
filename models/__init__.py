"""Trained weights, their cards, and the code that trains them."""
