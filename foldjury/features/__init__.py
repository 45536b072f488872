"""What the servers know of a query and of each template."""
