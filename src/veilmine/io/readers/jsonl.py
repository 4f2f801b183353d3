"""Reading JSON Lines. Arrow's reader would refuse mixed types and respell numbers and dates."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from veilmine.errors import InputError
from veilmine.io.csv.blocks import Block

_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def json_values(block: Block, name: str, kind: type = dict) -> Iterator[tuple[int, Any]]:
    """Each line's number and its value, which must be a `kind`; numbers stay text."""
    for line, text in enumerate(block.text.split("\n"), block.line):
        if not text.strip():
            continue
        try:
            value = _AS_WRITTEN.decode(text)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, kind):
            example = '{"colour": "red"}' if kind is dict else '["milk", "tea"]'
            raise InputError(
                f"{name}, line {line} is not one JSON value like {example}. "
                "Write JSON Lines: one such value a line."
            )
        yield line, value


def json_chunks(blocks: Iterable[Block], name: str, kind: type = dict) -> Iterator[list[Any]]:
    return ([value for _, value in json_values(block, name, kind)] for block in blocks)
