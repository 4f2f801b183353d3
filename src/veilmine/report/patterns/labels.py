"""Items as people say them: `age=[-inf,39)` is "age under 39"."""

import math
import re

from veilmine.data.items import range_of, scale_of_range

_BIN = re.compile(r"(.+)=(([\[(])([^,]+),([^,]+)([\])]))", re.DOTALL)
_BOUND = re.compile(r"([^=]+?)([<>]=?)(-?[\d.]+)")
_COLUMN = re.compile(r"(?:not )?(.*?)(?:!=|[=<>]|$)", re.DOTALL)
# For a lower end that is in or out, and an upper end that is in or out.
_NUMBERS = {"[": "{} or more", "(": "over {}", "]": "up to {}", ")": "under {}"}
_TIMES = {"[": "from {}", "(": "after {}", "]": "up to {}", ")": "before {}"}
_BRACKETS = {">=": "[", ">": "(", "<=": "]", "<": ")"}


def item_label(item: str) -> str:
    """A table's item with its bin or bound in words; any other item as it is."""
    if bound := _BOUND.fullmatch(item):
        return f"{bound[1]} {_NUMBERS[_BRACKETS[bound[2]]].format(bound[3])}"
    found = _BIN.fullmatch(item)
    if found is None or (ends := range_of(found[1], "=", found[2])) is None:
        return item
    name, operand, opening, low, high, closing = found.groups()
    scale = scale_of_range(operand)
    words = _TIMES if scale and scale.kind != "duration" else _NUMBERS
    below, above = (end == math.inf or end < -1e308 for end in ends)
    if below and above:
        return f"{name} any value"
    if below or above:
        return f"{name} {words[closing].format(high) if below else words[opening].format(low)}"
    start = low if opening == "[" else words[opening].format(low)
    return f"{name} {start} to {high if closing == ']' else words[closing].format(high)}"


def column_of(item: str) -> str:
    """What stands before a table item's sign."""
    return _COLUMN.findall(item)[0] or item
