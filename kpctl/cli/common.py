"""The options that every command accepts."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kpctl.cli.completion import complete_profile
from kpctl.text import printable

if TYPE_CHECKING:
    from kpctl.config.resolve import Config
    from kpctl.kafka.cluster import Cluster


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSONL = "jsonl"


def _option(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Connection and output", **options)


@dataclass
class Common:
    bootstrap: Annotated[
        str | None,
        _option("-b", "--bootstrap", metavar="HOST:PORT", help="Brokers. Or set KPCTL_BOOTSTRAP."),
    ] = None
    settings: Annotated[
        list[str] | None, _option("-X", metavar="KEY=VALUE", help="Any librdkafka setting.")
    ] = None
    properties_file: Annotated[
        Path | None, _option("-F", metavar="FILE", help="Client properties, kcat's or Java's.")
    ] = None
    profile: Annotated[
        str | None,
        _option(
            "--profile",
            metavar="NAME",
            help="A profile of kpctl.toml.",
            autocompletion=complete_profile,
        ),
    ] = None
    config_file: Annotated[
        Path | None, _option("--config", metavar="FILE", help="Read this instead of ./kpctl.toml.")
    ] = None
    timeout: Annotated[
        str | None,
        _option("--timeout", metavar="DURATION", help="Patience with the cluster. Default: 10s."),
    ] = None
    output: Annotated[Output, _option("-o", "--output", help="Format of stdout.")] = Output.TABLE

    @cached_property
    def config(self) -> "Config":
        from kpctl.config.resolve import load_config

        return load_config(
            bootstrap=self.bootstrap,
            settings=self.settings or (),
            properties_file=self.properties_file,
            profile=self.profile,
            config_file=self.config_file,
            timeout=self.timeout,
        )

    @cached_property
    def cluster(self) -> "Cluster":
        """Names the cluster on stderr at first use, so nobody works on the wrong one unawares."""
        cluster = self.config.cluster
        for line in (f"cluster: {self.config.label}", *self.config.notes):
            print(printable(line), file=sys.stderr)
        return cluster

    def announce_cluster(self) -> None:
        """For a command that connects through `config`. Raises `UsageError` without an address."""
        _ = self.cluster
