"""Kafka clients, their settings and topic administration."""
