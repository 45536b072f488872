"""Secondary structure: five predictors, and ways to combine them."""
