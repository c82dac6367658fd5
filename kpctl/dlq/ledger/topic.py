"""The ledger's own topic, which must never forget."""

from kpctl.dlq.ledger.reading import find_ledger, ledger_name
from kpctl.errors import Refused
from kpctl.kafka.admin import Admin, Topic

SETTINGS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def check_durable(admin: Admin, topic: Topic) -> None:
    """Raises `Refused` for a ledger that could expire or be compacted."""
    ledger = find_ledger(admin, topic)
    config = (ledger and admin.config(ledger.name)) or {}
    if fixes := [
        f"{name}={safe}" for name, safe in SETTINGS.items() if config.get(name, safe) != safe
    ]:
        raise Refused(
            f"{ledger_name(topic.name)} could lose entries, and replayed records would be open "
            f"again: set {', '.join(fixes)} on it"
        )


def ensure_ledger(admin: Admin, topic: Topic) -> Topic:
    return find_ledger(admin, topic) or admin.create(ledger_name(topic.name), 1, SETTINGS)
