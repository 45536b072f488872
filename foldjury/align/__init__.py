"""Alignment of a query to templates, given the score of every pair of residues."""
