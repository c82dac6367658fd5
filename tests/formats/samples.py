"""Dead letters and schemas that several test files use."""

import base64
import json
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from kpctl.dlq.dialects import Dialects
from kpctl.headers import Origin
from kpctl.message import StoredMessage


def _decoded(text):
    return None if text is None else base64.b64decode(text)


def _case(line):
    case = json.loads(line)
    case["record"] = {
        "key": _decoded(case["key_b64"]),
        "value": _decoded(case["value_b64"]),
        "headers": [(name, _decoded(value)) for name, value in case["headers"]],
    }
    return case


# The records are invented, and the expected values are model-labelled.
_LINES = Path(__file__).with_name("dialect-cases.jsonl").read_text("utf-8").splitlines()
CASES = {case["name"]: case for case in map(_case, _LINES)}


def message(headers=(), value=b"{}", key=b"k", timestamp=0):
    encoded = [(name, v.encode() if isinstance(v, str) else v) for name, v in headers]
    return StoredMessage(key, value, encoded, Origin("dead", 3, 17, timestamp))


def letter(headers=(), value=b"{}", key=b"k", dialects=None):
    return (dialects or Dialects()).letter(message(headers, value, key))


def avro_record(name="Order", **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


PROTO_TEXT = """syntax = "proto3"; package shop;
message Note { string text = 1; }
message Order { int64 id = 1; string currency = 2; message Line { string sku = 1; } }
"""
PROTO_FILE = text_format.Parse(
    """name: "order.proto" package: "shop" syntax: "proto3"
    message_type { name: "Note" field { name: "text" number: 1 type: TYPE_STRING } }
    message_type {
        name: "Order"
        field { name: "id" number: 1 type: TYPE_INT64 }
        field { name: "currency" number: 2 type: TYPE_STRING }
        nested_type { name: "Line" field { name: "sku" number: 1 type: TYPE_STRING } }
    }""",
    FileDescriptorProto(),
)
