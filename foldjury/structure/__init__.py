"""Sequences, alignments and coordinates: reading and writing."""
