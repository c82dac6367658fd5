"""Consume, retry and dead-letter."""
