"""The schemas that records name, fetched once each."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from kpctl.codecs.schemas.codec import Codec
from kpctl.codecs.schemas.errors import RegistryUnavailable
from kpctl.codecs.schemas.schema import Schema
from kpctl.codecs.schemas.wire import KEY_HEADER, VALUE_HEADER, reference_to, unframe
from kpctl.errors import Refused, UsageError, missing_extra
from kpctl.headers import Header
from kpctl.outcomes import DecodeError, Fatal

if TYPE_CHECKING:
    from kpctl.codecs.schemas.client import Client

NOT_CONFIGURED = "no schema registry is configured: set KPCTL_REGISTRY_URL, or url in [registry]"
_CACHED = 1000
_UNKNOWN_FOR = 30.0
"""Seconds to believe that an id is unknown. A mirrored registry may be catching up."""


class Encoder(NamedTuple):
    """Writes values of one schema and type, with the id in front. Raises `DecodeError`."""

    codec: Codec
    reference: bytes
    start: bytes

    def value(self, value: Any) -> bytes:
        return self.reference + self.codec.encode(value, self.start)

    def json(self, text: bytes) -> bytes:
        return self.reference + self.codec.from_json(text, self.start)


class Registry:
    """Safe to share between threads. Making one loads nothing and opens no connection.

    After an outage it does not ask again for `rest` seconds, so records fail quickly meanwhile.
    """

    def __init__(self, settings: Mapping[str, Any] | str | None, *, rest: float = 0.5) -> None:
        self._settings = {"url": settings} if isinstance(settings, str) else settings
        self._rest = rest
        self._lock = threading.RLock()
        self._connected: Client | None = None
        self._codecs: dict[bytes, Codec] = {}
        self._encoders: dict[tuple[str, Schema], Encoder] = {}
        self._unknown: dict[bytes, tuple[float, str]] = {}
        self._outage = (0.0, "")

    @property
    def configured(self) -> bool:
        return bool(self._settings)

    @property
    def client(self) -> "Client":
        """Raises `UsageError` without good settings or the extra."""
        with self._lock:
            if self._connected is None:
                if not self._settings:
                    raise UsageError(NOT_CONFIGURED)
                try:
                    from kpctl.codecs.schemas.client import Client
                except ImportError:
                    raise missing_extra("a schema registry", "registry") from None
                self._connected = Client(self._settings)
            return self._connected

    def codec(self, reference: bytes) -> Codec:
        """Raises `DecodeError` for an unknown id, and `RegistryUnavailable`."""
        return self._codecs.get(reference) or self._fetch(reference)

    def encoder(self, topic: str, schema: Schema) -> Encoder:
        """Raises `UsageError` when the registry rejects the schema, and `RegistryUnavailable`."""
        if not (encoder := self._encoders.get((topic, schema))):
            reference = reference_to(self.client.id_of(f"{topic}-value", schema))
            codec = self.codec(reference)
            check_writable(codec)
            encoder = Encoder(codec, reference, codec.start_for(schema.message))
            _remember(self._encoders, (topic, schema), encoder)
        return encoder

    def close(self) -> None:
        with self._lock:
            if self._connected:
                self._connected.close()
                self._connected = None

    def _fetch(self, reference: bytes) -> Codec:
        with self._lock:
            if codec := self._codecs.get(reference):
                return codec
            now = time.monotonic()
            if (unknown := self._unknown.get(reference)) and now < unknown[0]:
                raise DecodeError(unknown[1])
            if now < self._outage[0]:
                raise RegistryUnavailable(self._outage[1])
            try:
                codec = self.client.codec(reference)
            except DecodeError as error:
                _remember(self._unknown, reference, (now + _UNKNOWN_FOR, str(error)))
                raise
            except RegistryUnavailable as error:
                self._outage = (time.monotonic() + self._rest, str(error))
                raise
            _remember(self._codecs, reference, codec)
            return codec


current_registry: ContextVar[Registry | None] = ContextVar("current_registry", default=None)
"""What `Record.decode` uses. Whoever calls handlers sets it."""


def decode_for_handler(data: bytes | None, headers: Sequence[Header], *, key: bool) -> Any:
    if data is None:
        return None
    registry = current_registry.get()
    # A fault in the set-up is no reason to dead-letter every record.
    if registry is None or not registry.configured:
        raise Fatal(NOT_CONFIGURED)
    if not (framed := unframe(data, headers, KEY_HEADER if key else VALUE_HEADER)):
        raise DecodeError(f"the {'key' if key else 'value'} names no schema")
    try:
        return registry.codec(framed.reference).decode(framed.body)
    except UsageError as error:
        raise Fatal(str(error)) from None


def check_writable(codec: Codec) -> None:
    if codec.has_rules:
        raise Refused(f"{codec.label} has rules, such as field encryption, which kpctl cannot run")


def _remember(cache: dict[Any, Any], key: Any, value: Any) -> None:
    if len(cache) >= _CACHED:
        cache.clear()
    cache[key] = value
