"""The terminal interface behind `kpctl dlq browse`."""
