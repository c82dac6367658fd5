"""The names of librdkafka's settings."""

import re
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaException, Producer

from kpctl.errors import UsageError
from kpctl.kafka import msk
from kpctl.suggest import did_you_mean

_ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "request.required.acks": "acks",
    "auto.commit.enable": "enable.auto.commit",
    "compression.codec": "compression.type",
    "queue.buffering.max.ms": "linger.ms",
    "message.send.max.retries": "retries",
    "delivery.timeout.ms": "message.timeout.ms",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "max.partition.fetch.bytes": "fetch.message.max.bytes",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
}

# For suggestions only: the client decides what is valid, and offers no list.
_COMMON = """
    acks auto.commit.interval.ms auto.offset.reset batch.num.messages batch.size
    bootstrap.servers broker.address.family check.crcs client.id client.rack compression.level
    compression.type connections.max.idle.ms debug delivery.timeout.ms enable.auto.commit
    enable.auto.offset.store enable.idempotence enable.sasl.oauthbearer.unsecure.jwt
    enable.ssl.certificate.verification fetch.error.backoff.ms fetch.max.bytes
    fetch.message.max.bytes fetch.min.bytes fetch.queue.backoff.ms fetch.wait.max.ms group.id
    group.instance.id group.protocol group.protocol.type group.remote.assignor
    heartbeat.interval.ms https.ca.location isolation.level linger.ms
    max.in.flight.requests.per.connection max.partition.fetch.bytes max.poll.interval.ms
    message.max.bytes message.timeout.ms metadata.max.age.ms partition.assignment.strategy
    partitioner queue.buffering.max.kbytes queue.buffering.max.messages
    queued.max.messages.kbytes queued.min.messages receive.message.max.bytes
    reconnect.backoff.max.ms reconnect.backoff.ms request.timeout.ms retries
    retry.backoff.max.ms retry.backoff.ms sasl.mechanism sasl.oauthbearer.client.id
    sasl.oauthbearer.client.secret sasl.oauthbearer.config sasl.oauthbearer.extensions
    sasl.oauthbearer.grant.type sasl.oauthbearer.metadata.authentication.type
    sasl.oauthbearer.method sasl.oauthbearer.scope sasl.oauthbearer.sub.claim.name
    sasl.oauthbearer.token.endpoint.url sasl.password sasl.username security.protocol
    session.timeout.ms socket.connection.setup.timeout.ms socket.keepalive.enable
    socket.max.fails socket.nagle.disable socket.receive.buffer.bytes socket.send.buffer.bytes
    socket.timeout.ms ssl.ca.certificate.stores ssl.ca.location ssl.ca.pem
    ssl.certificate.location ssl.certificate.pem ssl.cipher.suites ssl.crl.location
    ssl.curves.list ssl.endpoint.identification.algorithm ssl.key.location ssl.key.password
    ssl.key.pem ssl.keystore.location ssl.keystore.password ssl.providers ssl.sigalgs.list
    statistics.interval.ms transaction.timeout.ms transactional.id
"""
_END = "kpctl.end.of.settings"


def usual_name(name: str) -> str:
    """One name for each setting, so that a later value replaces an earlier one."""
    name = re.sub(r"^topic\.(?!metadata\.|blacklist)", "", name)
    return _ALIASES.get(name, name)


def with_usual_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {usual_name(name): value for name, value in settings.items()}


def check_setting(name: str, value: str, where: str) -> None:
    """Raises `UsageError` for a name or value that the client would reject."""
    if name in (*msk.SETTINGS, "plugin.library.paths"):  # to check a plugin is to run it
        return
    try:
        # The client reads settings in order, so it stops at the made-up one and never starts.
        Producer({name: value, _END: ""})
    except KafkaException as error:
        reason = error.args[0].str()
    except (TypeError, ValueError, AttributeError):
        reason = f"{name} cannot be set to this text"
    if _END in reason:
        return
    if not reason.startswith("No such configuration property"):
        raise UsageError(f"bad setting in {where}: {reason}")
    hint = did_you_mean(name.lower(), [*_COMMON.split(), *msk.SETTINGS])
    # What looks like no setting's name may be a password that strayed from its line.
    shown = f" {name!r}" if hint or re.fullmatch(r"[a-z]+(\.[a-z]+)+", name) else ""
    raise UsageError(f"unknown client setting{shown} in {where}{hint}")
