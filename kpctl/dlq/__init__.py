"""Read, select, replay and purge dead letters."""
