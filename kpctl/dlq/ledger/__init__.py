"""What was done to a topic's dead letters, kept in `<topic>-ledger` for everyone to read."""
