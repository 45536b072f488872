"""Ranking a pool of models that the user brings."""
