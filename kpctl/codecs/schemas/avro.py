"""Avro, on fastavro."""

from functools import cached_property
from io import BytesIO
from typing import Any

import fastavro
from confluent_kafka.schema_registry.common.avro import parse_schema_with_repo

from kpctl.codecs.json import read_json
from kpctl.codecs.schemas.avro_json import JsonReader, to_json
from kpctl.codecs.schemas.codec import Codec, Source


class AvroCodec(Codec):
    kind = "avro"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._named: dict[str, Any] = {}
        referred = {name: read_json(text.encode()) for name, text in source.references.items()}
        whole = parse_schema_with_repo(source.text, referred)
        self._schema: Any = fastavro.parse_schema(whole, self._named)

    def _decode(self, body: bytes) -> Any:
        stream = BytesIO(body)
        value = fastavro.schemaless_reader(stream, self._schema, None)
        if stream.tell() < len(body):
            raise ValueError("bytes are left over")
        return value

    def _as_json(self, body: bytes) -> bytes:
        return to_json(self._decode(body))

    def _encode(self, value: Any, start: bytes) -> bytes:
        stream = BytesIO()
        try:
            fastavro.schemaless_writer(stream, self._schema, value, strict_allow_default=True)
        except TypeError:
            fastavro.validate(value, self._schema)  # its error names the field
            raise
        return stream.getvalue()

    def _from_json(self, text: bytes, start: bytes) -> bytes:
        return self._encode(self._json_reader.read(text), start)

    @cached_property
    def _json_reader(self) -> JsonReader:
        return JsonReader(self._schema, self._named)
