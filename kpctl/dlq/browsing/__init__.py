"""What an interactive view keeps of a topic: enough to list it, and no payloads."""
