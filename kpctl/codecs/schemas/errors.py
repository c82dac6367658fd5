"""Kept apart so that naming the error does not load the registry's client."""

from kpctl.errors import ClusterError


class RegistryUnavailable(ClusterError):
    """The schema registry gave no usable answer. In a handler, the record is retried."""
