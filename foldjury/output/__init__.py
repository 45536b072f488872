"""A result, and the files that it is written as."""
