"""Measuring servers and networks on proteins of known structure, in the manner of LiveBench."""
