"""Avro, Protobuf and JSON Schema, with the schemas in a Confluent-compatible registry."""
