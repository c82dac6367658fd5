"""The `kpctl dlq` commands."""
