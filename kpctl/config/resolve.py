"""Merge flags, the environment and files into one `Config`."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kpctl.kafka.cluster import Cluster
from kpctl.units import to_seconds


@dataclass(frozen=True)
class Config:
    bootstrap: str
    settings: dict[str, str] = field(repr=False)
    timeout: float
    tables: dict[str, Any] = field(repr=False)
    read_only: bool = False
    registry: dict[str, Any] | None = field(default=None, repr=False)
    """Settings for confluent-kafka's SchemaRegistryClient, when one is configured."""

    @property
    def cluster(self) -> Cluster:
        """Raises `UsageError` when no address is configured."""
        return Cluster(self.bootstrap, self.settings, self.timeout)

    @property
    def label(self) -> str:
        return self.bootstrap

    def table(self, name: str) -> dict[str, Any]:
        """A table of kpctl.toml, such as `consume`. Its reader checks its keys."""
        return dict(self.tables.get(name, {}))


def load_config(
    *,
    bootstrap: str | None = None,
    settings: Sequence[str] = (),
    properties_file: Path | None = None,
    profile: str | None = None,
    config_file: Path | None = None,
    timeout: str | None = None,
) -> Config:
    path = config_file or Path("kpctl.toml")
    return Config(
        bootstrap or os.environ.get("KPCTL_BOOTSTRAP", ""),
        dict(setting.split("=", 1) for setting in settings),
        to_seconds(timeout or 10),
        tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {},
    )
