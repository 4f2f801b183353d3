"""A list of patterns that someone wrote, one a line: `age>=50, vaccinated=no -> outcome=death`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from veilmine.errors import InputError
from veilmine.io.options import columns_in

MAX_BYTES = 1 << 24
_ARROW = re.compile(r"\s*(?:->|→|\s==?>\s)\s*")
# An item is quoted, or runs to the next comma that is not inside an interval such as =[39,48).
_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")+)"|((?:=\s*[\[(][^,]*,[^,]*[\])]|[^,])+))\s*(?:,|$)')
# Taken for a value, these would be counted in no row.
_CODE = re.compile(r"==|[=<>].*(\s(and|or)\s|[&;|])\s*[^\s=<>][^=<>]*[=<>]", re.IGNORECASE)


def written_lines(path: str | os.PathLike[str]) -> list[str] | None:
    """The lines of a text file; None for JSON, and for what the reader of that reports better."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError:
        return None
    if re.search(r"(?i)\.json$|\.gz$", str(path)) or re.match(
        rb"(\xef\xbb\xbf)?\s*\{\s*[\"}]", content
    ):
        return None
    if len(content) > MAX_BYTES:
        raise InputError(f"The list {path} is over {MAX_BYTES >> 20} MB. Is it the data?")
    try:
        return content.decode("utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"The list {path} is not UTF-8 text. Save it as that.") from None


def written_document(lines: Iterable[str], name: str) -> dict[str, Any]:
    """The document of a saved result with these patterns and no figures; `#` begins a remark."""
    itemsets: list[dict[str, Any]] = []
    rules: list[dict[str, Any]] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        sides = [_items(side) for side in _ARROW.split(line)]
        if len(sides) > 2 or not all(sides) or (sides[1:] and set(sides[0]) & set(sides[1])):
            raise InputError(
                f"{name}, line {number}: {line[:60]!r} is no pattern. Write items such as a=1 "
                "with commas between, and in a rule one -> before the outcome, which stands on "
                "that side only. Put an odd item in double quotes."
            )
        if len(sides) == 1:
            itemsets.append({"items": sides[0], "support": None})
        else:
            figures = dict.fromkeys(["support", "confidence", "lift"])
            rules.append({"antecedents": sides[0], "consequents": sides[1], **figures})
        if itemsets and rules:
            raise InputError(
                f"{name}, line {number}: a list holds rules, with ->, or itemsets, but not both."
            )
    if not (itemsets or rules):
        raise InputError(f"{name} lists no pattern. Write one a line: age>=50, sex=f -> died=yes")
    target = ", ".join(columns_in(*(rule["consequents"] for rule in rules)))
    return {"rules": rules, "target": target} if rules else {"itemsets": itemsets}


def written_sequences(listed: Any, longest: int) -> list[list[str]]:
    """The steps of each line such as `a -> b -> c`, of a text file or a list."""
    lines = written_lines(listed) if isinstance(listed, str | os.PathLike) else listed
    if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
        raise InputError("`--time` is for sequences: their JSON, or lines such as a -> b -> c.")
    found = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            found.append(steps := [step.strip('"') for step in _ARROW.split(line)])
            if not (all(steps) and 2 <= len(steps) <= longest):
                raise InputError(
                    f"The list, line {number}: {line[:60]!r} is no sequence. Write 2 to {longest} "
                    "events, as in a -> b -> c."
                )
    if not found:
        raise InputError("The list holds no sequence. Write one a line: a -> b -> c")
    return found


def _items(text: str) -> list[str]:
    """The items of a side, which may stand in braces as arules prints it; none if it is code."""
    found = _ITEM.findall(text[1:-1] if text[:1] + text[-1:] == "{}" else text)
    if any(_CODE.search(bare) for _, bare in found):
        return []
    items = [quoted.replace('""', '"') or bare.strip() for quoted, bare in found]
    return [item for item in items if item]
