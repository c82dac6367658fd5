"""JSON Schema. The body is JSON already, so its text is kept as it is."""

from typing import Any

from jsonschema.exceptions import best_match
from jsonschema.validators import Draft7Validator, validator_for
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT7

from kpctl.codecs.json import check_json, read_json, write_json
from kpctl.codecs.schemas.codec import Codec, Source


class JsonSchemaCodec(Codec):
    kind = "json-schema"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        schema = read_json(source.text.encode())
        # Only what the registry lists resolves: a schema never makes kpctl fetch a URL.
        referred: Registry[Any] = Registry().with_resources(
            (name, Resource.from_contents(read_json(text.encode()), DRAFT7))
            for name, text in source.references.items()
        )
        self._validator = validator_for(schema, Draft7Validator)(schema, registry=referred)

    def survives_json(self, body: bytes) -> bool:
        return True

    def _decode(self, body: bytes) -> Any:
        value = read_json(body)
        if error := best_match(self._validator.iter_errors(value)):
            raise ValueError(f"at {error.json_path}, {error.message}")
        return value

    def _as_json(self, body: bytes) -> bytes:
        """Does not validate: a value that breaks its schema is the one to look at."""
        check_json(body)
        return body

    def _encode(self, value: Any, start: bytes) -> bytes:
        return self._from_json(write_json(value), start)

    def _from_json(self, text: bytes, start: bytes) -> bytes:
        self._decode(text)
        return text
