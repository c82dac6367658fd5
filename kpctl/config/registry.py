"""The settings of confluent-kafka's schema registry client."""

from collections.abc import Mapping

from kpctl.errors import UsageError
from kpctl.suggest import check_keys

REGISTRY_KEYS: Mapping[str, type] = {
    "url": str,
    "proxy": str,
    "basic.auth.user.info": str,
    "bearer.auth.credentials.source": str,
    "bearer.auth.token": str,
    "bearer.auth.client.id": str,
    "bearer.auth.client.secret": str,
    "bearer.auth.scope": str,
    "bearer.auth.issuer.endpoint.url": str,
    "bearer.auth.issuer.endpoint.query": str,
    "bearer.auth.logical.cluster": str,
    "bearer.auth.identity.pool.id": str,
    "ssl.ca.location": str,
    "ssl.certificate.location": str,
    "ssl.key.location": str,
    "ssl.key.password": str,
    "timeout": float,
    "max.retries": int,
    "retries.wait.ms": int,
    "retries.max.wait.ms": int,
    "cache.capacity": int,
    "cache.latest.ttl.sec": int,
}


def registry_value(key: str, value: object, where: str) -> object:
    """The value as the client takes it. Raises `UsageError` for an unknown key."""
    check_keys([key], REGISTRY_KEYS, f"the registry settings of {where}")
    try:
        return REGISTRY_KEYS[key](str(value))
    except ValueError:
        raise UsageError(f"the registry's {key} in {where} must be a number") from None
