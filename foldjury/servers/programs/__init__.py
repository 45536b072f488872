"""Servers that run another program, where it is installed."""
