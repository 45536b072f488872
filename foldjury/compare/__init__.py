"""Superposition and structure similarity."""
