"""What people touch: the REST API and the command line."""
