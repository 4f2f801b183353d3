"""Reading JSON Lines. Arrow's reader would refuse mixed types and respell numbers and dates."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any

from veilmine.errors import InputError
from veilmine.io.csv.blocks import Block
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.paths import source_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import TableFile
from veilmine.io.readers.objects import canonical_number

AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
AS_ITEMS = json.JSONDecoder(parse_int=str, parse_float=canonical_number, parse_constant=str)
"""Decodes baskets, in which `1` and `1.0` are one item."""
# A whole array is one text, so a row that fails this must be one that composing leaves alone.
_MAY_COMPOSE = re.compile(r"\\u(?!0[0-2]..[\0-\u02ff])")


def json_value(line: str, decoder: json.JSONDecoder = AS_WRITTEN) -> Any:
    """The value of a JSON line, with numbers as written; None if the line is broken."""
    try:
        value = decoder.decode(line)
        return _composed(value) if "\\u" in line and _MAY_COMPOSE.search(line) else value
    except (ValueError, RecursionError):
        return None


def _composed(value: Any) -> Any:
    """The value with each escaped accent joined to its letter, as a written one is."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return {_composed(key): _composed(each) for key, each in value.items()}
    return list(map(_composed, value)) if isinstance(value, list) else value


def json_values(
    file: TableFile,
    blocks: Iterator[Block],
    decoder: json.JSONDecoder,
    kind: Any,
    *,
    private: bool = True,
) -> Iterator[list[Any]]:
    """Runs of rows, each of a `kind`. Any other line is an error, or in a `private` run None.

    A .json file may also be one array of rows.
    """
    name, first = source_name(file.path), next(blocks, Block(b"", 1))
    if format_of(file.path) == "json" and re.match(rb"\s*\[\s*(null\s*,\s*)*+[\[{]", first.data):
        rows = json_value("".join(block.text for block in chain([first], blocks)), decoder)
        if rows is None or not (private or all(isinstance(row, kind) for row in rows)):
            raise InputError(
                f"{name} starts like a JSON array of rows, but is none. Export it again."
            )
        yield [row if isinstance(row, kind) else None for row in rows]
        return
    for block in chain([first], blocks):
        lines = [each for each in enumerate(block.text.split("\n"), block.line) if each[1].strip()]
        values = (json_value(text, decoder) for _, text in lines)
        rows = [value if isinstance(value, kind) else None for value in values]
        if not private and None in rows:
            example = '{"colour": "red"}' if kind is dict else '["milk", "tea"]'
            raise InputError(
                f"{name}, line {lines[rows.index(None)][0]} is not one JSON value like {example}. "
                "Write JSON Lines: one such value a line."
            )
        yield rows


class JsonFile(TableFile):
    """JSON Lines: an object a row, or an array a basket."""

    def starts_with_list(self, options: ReadOptions) -> bool:
        """Whether the first line is a list, alone or as its one value, as baskets are saved."""
        if format_of(self.path) == "jsonl":
            for block in self.blocks(options, private=False):
                if first := re.search(r"\S.*", block.text):
                    row = json_value(first[0])
                    cells = row.values() if isinstance(row, dict) else [row]
                    return list(map(type, cells)) == [list]
        return False
