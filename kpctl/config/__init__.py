"""Settings from flags, the environment and files."""
