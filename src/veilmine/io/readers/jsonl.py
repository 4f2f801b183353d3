"""Reading JSON Lines. Arrow's reader would refuse mixed types and respell numbers and dates."""

import json
import re
from collections.abc import Iterator
from typing import Any

from veilmine.errors import InputError
from veilmine.io.csv.blocks import Block
from veilmine.io.locations.formats import format_of
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.objects import canonical_number

AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
AS_ITEMS = json.JSONDecoder(parse_int=str, parse_float=canonical_number, parse_constant=str)
"""Decodes baskets, in which `1` and `1.0` are one item."""


def json_values(
    block: Block, name: str, kind: type = dict, decoder: json.JSONDecoder = AS_WRITTEN
) -> Iterator[tuple[int, Any]]:
    """Each line's number and its value, which must be a `kind`; numbers stay text."""
    for line, text in enumerate(block.text.split("\n"), block.line):
        if not text.strip():
            continue
        try:
            value = decoder.decode(text)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, kind):
            example = '{"colour": "red"}' if kind is dict else '["milk", "tea"]'
            raise InputError(
                f"{name}, line {line} is not one JSON value like {example}. "
                "Write JSON Lines: one such value a line."
            )
        yield line, value


def line_type(block: Block) -> type:
    """`list` if the block's lines are JSON arrays, and otherwise `dict`."""
    return list if re.match(r"\s*\[(?!\s*[{\n])", block.text) else dict


class JsonFile(TableFile):
    """JSON Lines: an object a row, or an array a basket."""

    def holds_lists(self, options: ReadOptions) -> bool:
        if format_of(self.path) == "jsonl":
            for block in self.blocks(options):
                for _, row in json_values(block, self.path, line_type(block)):
                    return isinstance(row, list) or list(map(type, row.values())) == [list]
        return False
