"""Send dead letters back, once each."""
