"""The flags of `kpctl consume`. Each is also a key of kpctl.toml's `[consume]` table."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from kpctl.cli.panels import Panel
from kpctl.errors import UsageError

_calling, _retrying, _flow, _hook = map(Panel, ("Handler", "Retries", "Flow", "Hooks"))
Text = str | None
Texts = list[str] | None


def given(*groups: Any, **single: Any) -> dict[str, Any]:
    """The flags that the user gave, under their names in kpctl.toml."""
    flags = {name: value for group in groups for name, value in asdict(group).items()} | single
    return {name.rstrip("_"): value for name, value in flags.items() if value not in (None, [])}


@dataclass
class HandlerOptions:
    handler: Annotated[Text, _calling("--handler", "MOD:FN", "A plain or async function.")] = None
    exec: Annotated[
        Text, _calling("--exec", "COMMAND", "A shell command, given the value on stdin.")
    ] = None
    batch_size: Annotated[
        int | None, _calling("--batch-size", "N", "Call the handler with lists of up to N.")
    ] = None
    batch_wait: Annotated[
        Text, _calling("--batch-wait", "DURATION", "How long a batch may fill. Default: 250ms.")
    ] = None
    handler_timeout: Annotated[
        Text, _calling("--handler-timeout", "DURATION", "Fail a call that takes longer.")
    ] = None
    middleware: Annotated[
        Texts, _calling("--middleware", "MOD:FN", "A decorator. The first is outermost.")
    ] = None
    unretriable: Annotated[
        Texts, _calling("--unretriable", "MOD:CLASS", "An exception that no retry can help.")
    ] = None
    on_start: Annotated[Text, _hook("--on-start", "MOD:FN", "Before the first record.")] = None
    on_stop: Annotated[Text, _hook("--on-stop", "MOD:FN", "After the last record.")] = None

    def require_one(self) -> None:
        if not (self.handler or self.exec):
            raise UsageError("no handler: give --handler module:function or --exec COMMAND")


@dataclass
class RetryOptions:
    retries: Annotated[
        Text, _retrying("--retries", "N|forever", "Calls after the first. Default: 3.")
    ] = None
    retry_mode: Annotated[
        Text,
        _retrying("--retry-mode", "topic|blocking", "Blocking keeps order. Default: topic."),
    ] = None
    backoff: Annotated[Text, _retrying("--backoff", "DURATION", "The first wait. Default: 1s.")] = (
        None
    )
    backoff_factor: Annotated[
        float | None, _retrying("--backoff-factor", "X", "1 is a fixed wait. Default: 2.")
    ] = None
    max_backoff: Annotated[
        Text, _retrying("--max-backoff", "DURATION", "The longest wait. Default: 10m.")
    ] = None
    jitter: Annotated[
        float | None, _retrying("--jitter", "SHARE", "How much waits vary. Default: 0.2.")
    ] = None
    backoff_fn: Annotated[
        Text, _retrying("--backoff-fn", "MOD:FN", "Gives the wait after an attempt.")
    ] = None
    retry_topic: Annotated[
        Text, _retrying("--retry-topic", "NAME", "Default: {group}-{topic}-retry.")
    ] = None
    deadletter_topic: Annotated[
        Text, _retrying("--deadletter-topic", "NAME", "Default: {group}-{topic}-deadletter.")
    ] = None
    create_topics: Annotated[
        bool | None,
        _retrying("--create-topics/--no-create-topics", None, "Make those two. Default: yes."),
    ] = None
    park: Annotated[
        Texts, _retrying("--park", "TOPIC:P:OFFSET", "Dead-letter this record without a call.")
    ] = None
    on_success: Annotated[Text, _hook("--on-success", "MOD:FN", "Given the record.")] = None
    on_retry: Annotated[Text, _hook("--on-retry", "MOD:FN", "Given record and error.")] = None
    on_dead_letter: Annotated[
        Text, _hook("--on-dead-letter", "MOD:FN", "Given record and error.")
    ] = None
    on_forward_error: Annotated[
        Text, _hook("--on-forward-error", "MOD:FN", "Given record and error.")
    ] = None


@dataclass
class FlowOptions:
    concurrency: Annotated[
        int | None, _flow("--concurrency", "N", "Calls at a time. Default: 1.")
    ] = None
    processes: Annotated[
        int | None, _flow("--processes", "N", "Run N supervised members, for a CPU-bound handler.")
    ] = None
    order: Annotated[
        Text, _flow("--order", "key|partition|none", "What stays in order. Default: key.")
    ] = None
    from_: Annotated[
        Text, _flow("--from", "earliest|latest", "Where a new group begins. Default: earliest.")
    ] = None
    commit_interval: Annotated[
        Text, _flow("--commit-interval", "DURATION", "0 commits each record. Default: 1s.")
    ] = None
    drain_timeout: Annotated[
        Text,
        _flow("--drain-timeout", "DURATION", "How long a stop waits for calls. Default: 25s."),
    ] = None
    rate: Annotated[float | None, _flow("--rate", "N", "At most N records a second.")] = None
    slowdown: Annotated[
        Text, _flow("--slowdown", "BASE", "Wait before each call, longer after each failure.")
    ] = None
    breaker: Annotated[
        int | None, _flow("--breaker", "N", "After N failures in a row, pause and probe.")
    ] = None
    log_calls: Annotated[
        bool | None, _flow("--log-calls", None, "Log each record before its call.")
    ] = None


@dataclass
class EndOptions:
    until_drained: Annotated[
        bool, _flow("--until-drained", None, "Exit when the group has caught up, retries too.")
    ] = False
    max_records: Annotated[int | None, _flow("--max-records", "N", "Exit after N records.")] = None
    once: Annotated[bool, _flow("--once", None, "Exit after one batch or record.")] = False
