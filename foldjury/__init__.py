"""Foldjury: a fold-recognition metaserver."""
