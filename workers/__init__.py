"""Jobs: their tables, the durable pipeline and the replay cache."""
