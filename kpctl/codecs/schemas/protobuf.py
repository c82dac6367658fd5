"""Protobuf, with classes made from the registry's descriptors. As JSON, it is Protobuf's own."""

import base64
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry.common.protobuf import _init_pool, _is_builtin
from confluent_kafka.schema_registry.common.serde import SchemaId
from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from kpctl.codecs.json import write_json
from kpctl.codecs.schemas.codec import Codec, Source
from kpctl.errors import UsageError

_FIRST, _FIRST_SPELT_OUT = b"\x00", b"\x02\x00"


class ProtobufCodec(Codec):
    """A body begins with the path of indexes that leads to its message's type."""

    kind = "protobuf"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._pool = DescriptorPool()
        _init_pool(self._pool)
        for name, text in source.references.items():
            if not _is_builtin(name):
                self._add(name, text)
        file = self._add("<registered>", source.text)
        self._classes = {
            _written(path): GetMessageClass(self._pool.FindMessageTypeByName(name))
            for path, name in _walk(file.message_type, [], file.package)
        }
        if first := self._classes.get(_FIRST):
            self._classes[_FIRST_SPELT_OUT] = first

    def start_of(self, body: bytes) -> bytes:
        stream = BytesIO(body)
        SchemaId._read_index_array(stream)
        return body[: stream.tell()]

    def start_for(self, message: str | None) -> bytes:
        names = {start: cls.DESCRIPTOR.full_name for start, cls in self._classes.items()}
        for start, name in names.items():
            if message in (None, name) or name.endswith(f".{message}"):
                return start
        known = ", ".join(sorted(set(names.values())))
        raise UsageError(f"{self.label} has no message {message}; it has {known}")

    def survives_json(self, body: bytes) -> bool:
        """Writers order fields and maps as they like, so compare messages and not bytes."""
        again = self.from_json(self.as_json(body), self.start_of(body))
        return bool(self._decode(again) == self._decode(body))

    def _add(self, name: str, text: str) -> FileDescriptorProto:
        file = FileDescriptorProto.FromString(base64.b64decode(text))
        file.name = name
        self._pool.Add(file)
        return file

    def _class(self, start: bytes) -> Any:
        if found := self._classes.get(start):
            return found
        raise ValueError("it names a message type that the schema lacks")

    def _decode(self, body: bytes) -> Any:
        start = _FIRST if body.startswith(_FIRST) else self.start_of(body)
        return self._class(start).FromString(body[len(start) :])

    def _as_json(self, body: bytes) -> bytes:
        fields = json_format.MessageToDict(
            self._decode(body),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
        )
        return write_json(fields)

    def _encode(self, value: Any, start: bytes) -> bytes:
        kind = self._class(start)
        if not isinstance(value, kind):
            value = json_format.ParseDict(value, kind(), descriptor_pool=self._pool)
        return bytes(value.SerializeToString(deterministic=True))

    def _from_json(self, text: bytes, start: bytes) -> bytes:
        message = json_format.Parse(text, self._class(start)(), descriptor_pool=self._pool)
        return bytes(message.SerializeToString(deterministic=True))


def _walk(
    messages: Iterable[DescriptorProto], path: list[int], scope: str
) -> Iterator[tuple[list[int], str]]:
    for index, message in enumerate(messages):
        name = f"{scope}.{message.name}".lstrip(".")
        yield [*path, index], name
        yield from _walk(message.nested_type, [*path, index], name)


def _written(path: list[int]) -> bytes:
    return SchemaId("PROTOBUF", 0, None, path).id_to_bytes()[5:]
