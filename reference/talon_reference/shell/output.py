"""The only way to the terminal. Everything is masked, and stays text."""

import json
import sys
from typing import Any, TextIO

from talon_reference.plain_text import plain
from talon_reference.text import redact


def write(text: str) -> None:
    _send(sys.stdout, plain(text))


def write_json(value: Any) -> None:
    """On one line, with every control character escaped."""
    _send(sys.stdout, json.dumps(redact(value)) + "\n")


def complain(text: str) -> None:
    _send(sys.stderr, plain(f"talon-reference: {text}\n"))


def _send(stream: TextIO, text: str) -> None:
    # Under cron the encoding may be ASCII.
    stream.buffer.write(text.encode(stream.encoding, "replace"))
    stream.flush()
