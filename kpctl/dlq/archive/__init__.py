"""Export dead letters to a file and import them again, byte for byte."""
