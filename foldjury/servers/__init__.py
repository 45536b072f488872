"""Fold-recognition servers, behind one interface."""
