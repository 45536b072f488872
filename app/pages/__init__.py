"""The pages, and the self-contained report."""
