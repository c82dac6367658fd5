"""Talk to the registry. Importing this is slow, and needs the `registry` extra."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema as Stored
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from kpctl.codecs.schemas.codec import Codec, Source
from kpctl.codecs.schemas.errors import RegistryUnavailable
from kpctl.codecs.schemas.schema import Schema
from kpctl.errors import KpctlError, UsageError, missing_extra
from kpctl.outcomes import DecodeError

# The client's own defaults wait for ever, and then sleep for seconds between attempts.
_DEFAULTS = {"timeout": 5.0, "max.retries": 1, "retries.wait.ms": 200}
_NO_SUBJECT, _NO_SCHEMA = 40401, 40403
_REJECTED = (409, 422)
_BROKEN_LOGIN = re.compile(r"://[^/?#,]*[/?#,](?:(?!://).)*@")


class Client:
    """Every method blocks, and raises `RegistryUnavailable` when there is no usable answer."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = {**_DEFAULTS, **settings}
        _check_secrets(settings)
        self._plain = self._connect()

    def codec(self, reference: bytes) -> Codec:
        """Raises `DecodeError` when the registry says that it has no such schema."""
        by_id = reference[0] == 0
        name = int.from_bytes(reference[1:]) if by_id else str(UUID(bytes=reference[1:]))

        def fetch(client: Any, form: str | None) -> Stored:
            found: Stored = (client.get_schema if by_id else client.get_schema_by_guid)(
                name, fmt=form
            )
            return found

        with _asking(f"fetch schema {name}"):
            try:
                client, form, schema = self._plain, None, fetch(self._plain, None)
            except SchemaRegistryError as error:
                if error.error_code == _NO_SCHEMA:
                    raise DecodeError(f"the registry has no schema {name}") from None
                raise
            if schema.schema_type == "PROTOBUF":
                client, form = self._serialized, "serialized"
                schema = fetch(client, form)
            references = _references(client, schema, form, {})
        source = Source(f"schema {name}", schema.schema_str or "", references, _has_rules(schema))
        return _build(schema.schema_type or "AVRO", source)

    def id_of(self, subject: str, schema: Schema) -> int:
        """Registers the schema if it has a text. Raises `UsageError` when that is rejected."""
        with _asking(f"use a schema for {subject}"):
            if schema.text is None:
                found = self._plain.get_latest_version(subject).schema_id
            else:
                found = self._plain.register_schema(subject, Stored(schema.text, schema.kind))
            return int(found or 0)

    def encode_message(self, topic: str, message: Any) -> bytes:
        """A generated Protobuf message, whose files are registered on its first use."""
        with _asking(f"use a schema for {topic}-value"):
            context = SerializationContext(topic, MessageField.VALUE)
            return bytes(self._serializer(topic, type(message))(message, context))

    def close(self) -> None:
        self._plain.close()
        if "_serialized" in vars(self):
            self._serialized.close()

    @cached_property
    def _serialized(self) -> SchemaRegistryClient:
        """A client caches by id alone, so Protobuf's compiled form needs one of its own."""
        return self._connect()

    @cached_property
    def _serializer(self) -> Any:
        from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

        settings = {"subject.name.strategy.type": "TOPIC"}
        return cache(lambda topic, kind: ProtobufSerializer(kind, self._plain, settings))

    def _connect(self) -> SchemaRegistryClient:
        try:
            return SchemaRegistryClient(self._settings)
        except (ValueError, TypeError, OSError) as error:
            # The client would repeat the URL, which can hold a password.
            bad_url = str(error).startswith("Invalid url")
            reason = "its url must begin with http:// or https://" if bad_url else error
            raise UsageError(f"bad schema registry setting: {reason}") from None


def _check_secrets(settings: Mapping[str, Any]) -> None:
    """Refuses what the HTTP client would quote in its own error, secret and all."""
    for name, value in settings.items():
        if isinstance(value, str) and not value.isprintable():
            raise UsageError(f"the registry's {name} holds a line break or a control character")
        if name in ("url", "proxy") and _BROKEN_LOGIN.search(str(value)):
            raise UsageError(
                f"the password in the registry's {name} holds / ? # or a comma: percent-encode it"
            )


@contextmanager
def _asking(doing: str) -> Iterator[None]:
    try:
        yield
    except (KpctlError, DecodeError):
        raise
    except ImportError:
        raise missing_extra("a schema registry", "registry") from None
    except SchemaRegistryError as error:
        rejected = error.http_status_code in _REJECTED or error.error_code == _NO_SUBJECT
        said = f"{str(error.error_message)[:500]} (HTTP {error.http_status_code})"
        kind = UsageError if rejected else RegistryUnavailable
        raise kind(f"cannot {doing}: the schema registry says {said}") from None
    except Exception as error:  # the HTTP client's, or whatever a proxy's page causes
        reason = str(error) or type(error).__name__
        raise RegistryUnavailable(
            f"cannot {doing}: no answer from the schema registry: {reason}"
        ) from None


def _references(
    client: Any, schema: Stored, form: str | None, found: dict[str, str]
) -> dict[str, str]:
    for reference in schema.references or ():
        if reference.name and reference.name not in found:
            referred = client.get_version(reference.subject, reference.version, True, form).schema
            _references(client, referred, form, found)
            found[reference.name] = referred.schema_str
    return found


def _has_rules(schema: Stored) -> bool:
    rules = schema.rule_set
    return bool(rules and (rules.domain_rules or rules.encoding_rules))


def _build(kind: str, source: Source) -> Codec:
    try:
        if kind == "PROTOBUF":
            from kpctl.codecs.schemas.protobuf import ProtobufCodec

            return ProtobufCodec(source)
        if kind == "JSON":
            from kpctl.codecs.schemas.json_schema import JsonSchemaCodec

            return JsonSchemaCodec(source)
        from kpctl.codecs.schemas.avro import AvroCodec

        return AvroCodec(source)
    except ImportError:
        raise missing_extra("a schema registry", "registry") from None
    except Exception as error:  # each format's library has its own
        raise DecodeError(f"{source.label} cannot be read: {error}") from None
