"""Find what would stop a consumer or a replay, without changing anything."""
