"""The views of one dead letter, as lines of literal text. Making one may block."""

import re
from collections.abc import Callable, Iterator, Mapping

from kpctl.dlq.detail import describe_value, facts, hex_dump, is_frame, preview, quoted
from kpctl.dlq.history import Event, letter_history
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.shape import error_line
from kpctl.dlq.times import short_time
from kpctl.text import plural
from kpctl.tui.widgets.tones import Line, Tone, Toned

MOST_CHARACTERS = 100_000
MOST_HEX_BYTES = 32_768
MOST_HEADERS = 2000
MOST_IN_FIELD = 500

Page = Callable[[DeadLetterQueue, DeadLetter], Iterator[Line]]

_JSON = re.compile(
    r'(?P<name>"(?:[^"\\]++|\\.)*+"(?=:))|(?P<good>"(?:[^"\\]++|\\.)*+"?)'
    r'|(?P<warn>[\w.+-]++)|(?P<muted>[^\w"-]++)'
)
_JSON_TONES: Mapping[str | None, Tone] = {"name": "name", "good": "good", "warn": "warn"}


def value(queue: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    key = queue.decoder.key(letter.key, letter.headers)
    decoded = queue.decoder.value(letter.payload, letter.headers)
    if error := error_line(letter.error_type, letter.error_message):
        yield _field(error, "bad")
    about = describe_value(letter.payload, decoded)
    yield [("key ", "muted"), *_field(preview(key)), ("   value ", "muted"), *_field(about)]
    if decoded.kind == "base64":
        yield from _hex(letter.payload)
    elif decoded.is_json:
        text = decoded.pretty
        yield from _cut_note(len(text), MOST_CHARACTERS, "character")
        for line in _lines(text):
            yield [(m[0], _JSON_TONES.get(m.lastgroup, "muted")) for m in _JSON.finditer(line)]
    elif decoded.text:
        yield from _text(decoded.text)


def raw(_: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    if letter.value:
        yield from _cut_note(len(letter.value), MOST_CHARACTERS, "byte")
        yield [(letter.value[:MOST_CHARACTERS].decode(errors="backslashreplace"), "plain")]
    else:
        yield [_absent(letter.value)]


def hex_(_: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    yield from _hex(letter.value)


def headers(_: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    if letter.headers_unreadable:
        yield [("The headers cannot be read: a name is not UTF-8.", "warn")]
    elif not letter.headers:
        yield [("No headers.", "muted")]
    yield from _cut_note(len(letter.headers), MOST_HEADERS, "header")
    shown = letter.headers[:MOST_HEADERS]
    width = min(max((len(name) for name, _ in shown), default=0), 28)
    for name, data in shown:
        yield [*_field(name.ljust(width) + "  ", "name"), *_field(quoted(data))]


def trace(_: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    error = error_line(letter.error_type, letter.error_message)
    yield from _text(error, "bad") if error else _text("No error was recorded.", "muted")
    if frame := letter.cause_detail.frame:
        yield [("in ", "muted"), *_field(frame, "strong")]
    if text := letter.error_trace:
        yield []
        yield from _cut_note(len(text), MOST_CHARACTERS, "character")
        for line in _lines(text):
            yield [(line, "name" if is_frame(line) else "plain")]


def origin(queue: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    for name, text in facts(letter, queue.decoder):
        yield [(f"{name:<12}", "name"), *_field(text)]


def history(queue: DeadLetterQueue, letter: DeadLetter) -> Iterator[Line]:
    yield from map(event_line, letter_history(queue, letter.id))


def event_line(event: Event) -> Line:
    tone: Tone = "bad" if event.action.startswith("failed") else "strong"
    return [
        (f"{short_time(event.at)}Z  ", "muted"),
        (f"{event.action} ", tone),
        *_field(event.describe()),
        (f"  {event.who}" if event.who else "", "name"),
        (f"  run {event.run}" if event.run else "", "muted"),
        *_field(f"  {event.reason}" if event.reason else "", "warn"),
    ]


PAGES: Mapping[str, Page] = {
    "Value": value,
    "Raw": raw,
    "Hex": hex_,
    "Headers": headers,
    "Trace": trace,
    "Origin": origin,
    "History": history,
}


def _absent(data: bytes | None) -> Toned:
    return quoted(data), "muted"


def _field(text: str, tone: Tone = "plain") -> list[Toned]:
    if (more := len(text) - MOST_IN_FIELD) > 0:
        return [(text[:MOST_IN_FIELD], tone), (f" … and {plural(more, 'more character')}", "warn")]
    return [(text, tone)]


def _text(text: str, tone: Tone = "plain") -> Iterator[Line]:
    yield from _cut_note(len(text), MOST_CHARACTERS, "character")
    yield from ([(line, tone)] for line in _lines(text))


def _lines(text: str) -> list[str]:
    return text[:MOST_CHARACTERS].replace("\r\n", "\n").expandtabs(4).rstrip("\n").split("\n")


def _hex(data: bytes | None) -> Iterator[Line]:
    if not data:
        yield [_absent(data)]
        return
    yield from _cut_note(len(data), MOST_HEX_BYTES, "byte")
    for line in hex_dump(data[:MOST_HEX_BYTES]):
        yield [(line[:8], "muted"), (line[8:], "plain")]


def _cut_note(size: int, most: int, unit: str) -> Iterator[Line]:
    if size > most:
        yield [(f"Showing the first {most:,} of {plural(size, unit)}. x exports it whole.", "warn")]
