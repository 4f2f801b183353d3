"""HTML building blocks of a self-contained page, kept as a tree so that text stays escaped."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

from veilmine.io.output.escaping import escape_controls
from veilmine.itemsets.results.readable import counted as counted

Content: TypeAlias = "Element | str | Iterable[Content] | None"


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """`tag("p.note", "text", aria_label="x")`: classes follow the name, and None is left out."""
    name, *classes = name.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        element.set(key.replace("_", "-"), escape_controls(str(value)))
    _append(element, content)
    return element


def _append(parent: Element, content: Content) -> None:
    if isinstance(content, Element):
        parent.append(content)
    elif isinstance(content, str):
        if len(parent):
            parent[-1].tail = (parent[-1].tail or "") + escape_controls(content)
        else:
            parent.text = (parent.text or "") + escape_controls(content)
    elif content is not None:
        for each in content:
            _append(parent, each)


def section(name: str, title: str, *content: Content, where: str = "") -> Element:
    """A titled section. `where` is the condition that all of its figures are under."""
    condition = tag("span", f", where {where}") if where else None
    return tag("section", tag("h2", title, condition), content, id=name)


def table(header: Sequence[Element], rows: Iterable[Sequence[Element]] = ()) -> Element:
    body = tag("tbody", (tag("tr", cells) for cells in rows))
    return tag("div.scroll", tag("table", tag("thead", tag("tr", header)), body), tabindex=0)


def terms(entries: Mapping[str, Content]) -> Element:
    """A definition list, without the entries that are empty."""
    return tag("dl", ([tag("dt", name), tag("dd", text)] for name, text in entries.items() if text))


def listed(words: Sequence[str], last: str = "and") -> str:
    """The words as a list in prose, such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def percent(share: float) -> str:
    """A share as the page's script writes it: with one decimal, or below 1% two digits."""
    return f"{share * 100:.{_decimals(share)}f}%"


def percent_range(low: float, high: float) -> str:
    """An interval, rounded outwards so that it never looks narrower than it is."""
    ends = ((low, math.floor, 1e-9), (high, math.ceil, -1e-9))
    return " to ".join(
        percent(rounded(end * (scale := 100 * 10 ** _decimals(end)) + nudge) / scale)
        for end, rounded, nudge in ends
    )


def _decimals(share: float) -> int:
    return min(1 - math.floor(math.log10(share * 100)), 8) if 0 < share < 0.01 else 1
