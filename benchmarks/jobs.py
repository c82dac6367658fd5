"""Every job, by table and name. Counts are those at `--scale 1`."""

from dataclasses import replace

import orjson

from benchmarks.bench import HERE, KPCTL, script
from benchmarks.commands import (
    dialect_lines,
    dlq,
    export,
    field,
    import_letters,
    lines,
    pipe,
    produce,
    purge,
    read,
    replay,
    start,
    total,
)
from benchmarks.consuming import consume, idle, kpctl
from benchmarks.data import Foreign, Letters, Orders
from benchmarks.goals import Job, near_ideal, ratio, under

ORDERS, FEWER = Orders(400_000), Orders(100_000)
LETTERS, HUNDRED = Letters(200_000), Letters(100, scales=False)
SOME_LETTERS = Letters(50_000)
OUTAGE = 0.8
"""The share of dead letters whose error is OperationalError."""
ERROR_TYPE = '.headers | .[index("kp-error-type") + 1]'
AS_JSON, EVERY = ("-o", "json"), ("--all", "--yes")
STATS, LIST = dlq("stats", *AS_JSON), dlq("list", "-o", "jsonl")
REPLAY = dlq("replay", *EVERY)
SEND = [KPCTL, "produce", "-t", "{topic}", "orders.jsonl"]
DIALECTS = sorted(
    {
        orjson.loads(line)["dialect"]
        for line in (HERE.parent / "tests/formats/dialect-cases.jsonl").read_bytes().splitlines()
    }
)


def peer(name, *arguments):
    return script(f"with_{name}", *arguments, environment="quix" if name == "quix" else "peers")


def consumers(shape, commands, **options):
    return {name: consume(shape, command, **options) for name, command in commands.items()}


def against_bare(title, shape, command=None, bare=("consume",)):
    commands = {"kpctl": command or kpctl("parse"), "bare": script("bare", *bare)}
    return Job(title, consumers(shape, commands), [ratio("kpctl", "bare")], ("/s", "MB"))


def against_first(title, runs, units=("/s",)):
    first, *rest = runs
    return Job(title, runs, [ratio(name, first) for name in rest], units)


def growth(title, run):
    goals = [ratio("2M", "200k", most=10, unit="ms"), under("2M", 400, "MB")]
    return Job(title, {"200k": run(LETTERS), "2M": run(Letters(2_000_000))}, goals, ("/s", "MB"))


def start_up(title, runs, most):
    goals = [ratio(name, "bare", most=most, unit="ms") for name in runs if name != "bare"]
    return Job(title, runs, goals, ("ms",), rounds=9)


def completing(command, name, words, expected):
    asked = {f"_{name}_COMPLETE": "complete_bash", "COMP_CWORD": str(words.count(" "))}
    return start(command, expected, COMP_WORDS=words, **asked)


def browse(bench):
    count = max(round(1_000_000 * bench.scale), 400_000)  # the scan has to outlast ten keys
    topic, _ = bench.topic(Letters(count, scales=False))
    bench.run(script("with_tui", "browse", topic))
    return orjson.loads(bench.output.read_bytes())


def api(what, *arguments):
    return script("with_api", what, "{topic}", *arguments)


def tui(what, *arguments):
    return script("with_tui", what, "{topic}", *arguments)


GOALS = {
    "consume": Job(
        "Consume; the handler parses JSON",
        consumers(
            ORDERS,
            {
                "kpctl": kpctl("parse"),
                "bare": script("bare", "consume"),
                "Quix Streams": peer("quix"),
                "Arroyo": peer("arroyo", "parse"),
            },
        ),
        [ratio("kpctl", "Quix Streams", "Arroyo", least=3), ratio("kpctl", "bare", least=0.6)],
        rounds=3,
    ),
    "async": Job(
        "The same, with an async handler",
        consumers(
            ORDERS,
            {
                "kpctl": kpctl("parse_async"),
                "FastStream on aiokafka": peer("faststream", "aiokafka", "parse"),
                "FastStream on confluent": peer("faststream", "confluent", "parse"),
                "aiokafka": peer("aiokafka", "parse"),
            },
        ),
        [
            ratio("kpctl", "FastStream on aiokafka", "FastStream on confluent", least=2),
            ratio("kpctl", "aiokafka"),
        ],
        rounds=3,
    ),
    "ordered": Job(
        "A 10 ms handler, 256 wide, in key order",
        consumers(
            Orders(60_000),
            {
                "kpctl threads": kpctl("wait", "--concurrency", 256),
                "kpctl tasks": kpctl("wait_async", "--concurrency", 256),
                "FastStream": peer("faststream", "confluent", "wait"),
                "Arroyo": peer("arroyo", "wait"),
                "aiokafka": peer("aiokafka", "wait"),
            },
        ),
        [
            near_ideal(f"kpctl {workers}", 25_600, "FastStream", "Arroyo", "aiokafka")
            for workers in ("threads", "tasks")
        ],
        rounds=3,
    ),
    "deadletter": Job(
        "Every record fails and is dead-lettered",
        consumers(
            FEWER,
            {
                "kpctl": kpctl("fail", "--retries", 0),
                "bare": script("bare", "forward"),
                "Arroyo": peer("arroyo", "fail"),
            },
            dead_letters=True,
        ),
        [ratio("kpctl", "Arroyo", least=2), ratio("kpctl", "bare", least=0.4)],
        rounds=3,
    ),
    "retry": Job(
        "Healthy records, while a tenth fail",
        consumers(
            ORDERS,
            {
                "retrying": kpctl("fail_a_tenth"),
                "dead-lettering": kpctl("fail_a_tenth", "--retries", 0),
                "none due yet": kpctl("fail_a_tenth", "--backoff", "1m"),
            },
            healthy=0.9,
        ),
        [ratio("retrying", "dead-lettering", least=0.8), ratio("none due yet", "dead-lettering")],
        rounds=3,
    ),
    "stats": Job(
        "`dlq stats`",
        {
            "kpctl": read(LETTERS, STATS, field("open")),
            "kcat and jq": read(LETTERS, pipe(f"jq -r '{ERROR_TYPE}' | sort | uniq -c"), total),
            "bare": read(LETTERS, script("bare", "stats", "{topic}"), total),
        },
        [ratio("kpctl", "kcat and jq", least=3), ratio("kpctl", "bare")],
        rounds=3,
    ),
    "list": Job(
        "`dlq list --error`, as JSON lines",
        {
            "kpctl": read(LETTERS, [*LIST, "--error", "Operational"], share=OUTAGE),
            "kcat and jq": read(
                LETTERS,
                pipe(f"""jq -c 'select({ERROR_TYPE} | contains("Operational"))'"""),
                share=OUTAGE,
            ),
        },
        [ratio("kpctl", "kcat and jq", least=2)],
        rounds=3,
    ),
    "replay": Job(
        "`dlq replay`, exactly once",
        {
            "kpctl": replay(LETTERS, REPLAY),
            "bare": replay(LETTERS, script("bare", "copy", "{topic}", "{topic}-origin")),
        },
        [ratio("kpctl", "bare", least=0.6)],
        rounds=3,
    ),
    "idle": Job(
        "A lone record on an idle consumer",
        {"kpctl": idle(kpctl("parse")), "bare": idle(script("bare", "poll"))},
        [under("kpctl", 2, "ms", beyond="bare"), under("kpctl", 2, "% CPU")],
        ("ms", "% CPU"),
    ),
    "help": start_up(
        "`kpctl --help`",
        {
            "kpctl": start([KPCTL, "--help"], "consume"),
            "bare": start(script("bare_typer", "--help"), "--name"),
        },
        most=1.5,
    ),
    "completion": start_up(
        "Completion",
        {
            "a command": completing([KPCTL], "KPCTL", "kpctl dlq re", "replay"),
            "a flag": completing([KPCTL], "KPCTL", "kpctl dlq replay --ca", "--canary"),
            "bare": completing(script("bare_typer"), "GREET", "greet --na", "--name"),
        },
        most=1.5,
    ),
    "small": start_up(
        "100 dead letters",
        {
            "show": start(dlq("show", "0:0"), "OperationalError", HUNDRED),
            "check": start(dlq("check", "--max-open", "100"), "100", HUNDRED),
            "bare": start(script("bare_read", "{topic}"), "100", HUNDRED),
        },
        most=2,
    ),
}

SIZE = {
    "stuck": Job(
        "One record is stuck for 10 s, with a million behind it",
        consumers(
            Orders(1_000_000),
            {"1 thread": kpctl("stick"), "16 threads": kpctl("stick", "--concurrency", 16)},
        ),
        [under("1 thread", 300, "MB"), under("16 threads", 300, "MB")],
        ("MB",),
    ),
    "stats-2m": growth("`dlq stats`", lambda shape: read(shape, STATS, field("open"))),
    "list-2m": growth("`dlq list`", lambda shape: read(shape, LIST)),
    "export-2m": growth("`dlq export`", lambda shape: export(shape, "all.jsonl")),
    "replay-2m": growth("`dlq replay`", lambda shape: replay(shape, REPLAY)),
    "browse": Job(
        "`dlq browse` on a million, during the scan",
        {"kpctl": browse},
        [
            under("kpctl", 2, "x an empty app's start"),
            under("kpctl", 50, "ms a key (p95)"),
            under("kpctl", 400, "MB"),
        ],
        ("x an empty app's start", "ms a key (p95)", "MB"),
    ),
}

FEATURES = {
    "options": against_first(
        "Consume",
        {
            "plain": consume(ORDERS, kpctl("parse")),
            "from Python": consume(ORDERS, script("with_api", "consume")),
            "batches of 500": consume(ORDERS, kpctl("parse_batch", "--batch-size", 500)),
            "16 threads": consume(ORDERS, kpctl("parse", "--concurrency", 16)),
            "metrics": consume(ORDERS, kpctl("parse", "--metrics", "127.0.0.1:0")),
            "tracing": consume(Orders(60_000), kpctl("parse"), OTEL_TRACES_EXPORTER="otlp"),
            "tracing 1%": consume(
                Orders(60_000),
                kpctl("parse"),
                OTEL_TRACES_EXPORTER="otlp",
                OTEL_TRACES_SAMPLER="traceidratio",
                OTEL_TRACES_SAMPLER_ARG="0.01",
            ),
        },
    ),
    "exec": against_bare(
        "`--exec`",
        Orders(2000),
        kpctl(None, "--exec", "cat >/dev/null", "--on-success", "handlers:parse"),
        ("spawn", "cat >/dev/null"),
    ),
    "processes": against_first(
        "A CPU-bound handler",
        consumers(
            Orders(40_000),
            {"1 process": kpctl("compute"), "2 processes": kpctl("compute", "--processes", 2)},
        ),
    ),
    "avro": against_bare("Consume Avro", replace(FEWER, avro=True), kpctl("decode"), ["avro"]),
    "tiny": against_bare("Consume 100-byte values", replace(ORDERS, size=100)),
    "huge": against_bare("Consume 500 KB values", Orders(1000, size=500_000)),
    "one-partition": against_bare("Consume 1 partition", replace(ORDERS, partitions=1)),
    "partitions": against_bare("Consume 200 partitions", replace(ORDERS, partitions=200)),
    "hot-key": against_bare(
        "Consume one key, 16 wide", replace(ORDERS, keys=1), kpctl("parse", "--concurrency", 16)
    ),
    "produce": against_first(
        "Produce",
        {
            "bare": produce(ORDERS, script("bare", "produce", "{topic}", "orders.jsonl")),
            "kpctl": produce(ORDERS, SEND),
            "from Python": produce(FEWER, api("produce", "orders.jsonl")),
            "Avro": produce(replace(FEWER, avro=True), [*SEND, "--schema", "order.avsc"]),
        },
    ),
    "select": against_first(
        "`dlq list`",
        {
            "all": read(SOME_LETTERS, LIST),
            "as a table": read(SOME_LETTERS, dlq("list"), lambda file: lines(file) - 1),
            "`--grep`": read(SOME_LETTERS, [*LIST, "--grep", "negative"], share=0.05),
            "`--where`": read(SOME_LETTERS, [*LIST, "--where", ".value.id % 20 == 0"], share=0.05),
            "Avro": read(replace(SOME_LETTERS, avro=True), LIST),
            "from Python": read(SOME_LETTERS, api("scan"), total, share=OUTAGE),
        },
    ),
    "loading": against_first(
        "Loading the browser",
        {
            "all": read(LETTERS, tui("scan"), total),
            "`--grep`": read(LETTERS, tui("scan", "--grep", "negative"), total, share=0.05),
        },
    ),
    "shapes": against_first(
        "`dlq stats`",
        {
            "usual": read(SOME_LETTERS, STATS, field("open")),
            "1 partition": read(replace(SOME_LETTERS, partitions=1), STATS, field("open")),
            "200 partitions": read(replace(SOME_LETTERS, partitions=200), STATS, field("open")),
            "distinct messages": read(replace(SOME_LETTERS, distinct=True), STATS, field("open")),
            "10,000 ledger entries": read(SOME_LETTERS, STATS, field("open"), ledger=10_000),
        },
        ("/s", "MB"),
    ),
    "huge-letters": Job(
        "Dead letters of 500 KB",
        {
            "stats": read(Letters(1000, size=500_000), STATS, field("open")),
            "list": read(Letters(1000, size=500_000), LIST),
            "replay": replay(Letters(1000, size=500_000), REPLAY),
        },
        units=("/s", "MB"),
    ),
    "transform": against_first(
        "`dlq replay`",
        {
            "plain": replay(SOME_LETTERS, REPLAY),
            "from Python": replay(SOME_LETTERS, api("replay")),
            "in the browser": replay(SOME_LETTERS, tui("replay")),
            "200 partitions": replay(replace(SOME_LETTERS, partitions=200), REPLAY),
            "`--transform`": replay(SOME_LETTERS, [*REPLAY, "--transform", "handlers:mend"]),
            "`--transform-exec`": replay(Letters(2000), [*REPLAY, "--transform-exec", "cat"]),
        },
    ),
    "settle": Job(
        "Other commands, on every dead letter",
        {
            "`try`": read(
                LETTERS, dlq("try", "--handler", "handlers:accept", *AS_JSON), field("passed")
            ),
            "`discard`": read(LETTERS, dlq("discard", *EVERY, *AS_JSON), field("discarded")),
            "`discard` from Python": read(LETTERS, api("discard"), total),
            "`discard` in the browser": read(LETTERS, tui("discard"), total),
            "`purge`": purge(LETTERS, dlq("purge", *EVERY, *AS_JSON)),
        },
    ),
    "archive": Job(
        "Export and import",
        {
            "export": export(SOME_LETTERS, "some.jsonl"),
            "export with gzip": export(SOME_LETTERS, "some.jsonl.gz"),
            "export in the browser": read(SOME_LETTERS, tui("export"), total),
            "import": import_letters(SOME_LETTERS),
        },
        units=("/s", "MB"),
    ),
    "dialects": Job(
        "`dlq list`, by dialect",
        {name: read(Foreign(20_000, dialect=name), LIST, dialect_lines(name)) for name in DIALECTS},
    ),
}

TABLES = {"goals": GOALS, "size": SIZE, "features": FEATURES}
