"""A shop whose billing fails, on the built-in cluster."""
