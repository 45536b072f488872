"""The servers that run in this process."""
