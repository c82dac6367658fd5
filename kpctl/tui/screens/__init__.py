"""The screens: topics, causes and records."""
