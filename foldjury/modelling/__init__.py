"""From an alignment to coordinates."""
