"""A table that the page's script filters, sorts, pages and exports: its markup and its data."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.writing import FORMULA, NO_FORMULA
from veilmine.report.markup import section, table, tag
from veilmine.report.patterns.contents import MEASURES, PageTable

_HEADINGS = {"antecedents": "If", "consequents": "Then", "items": "Items", "class": "Favours"}
_MEANINGS = {
    "rules": "Support is the share of the data that has both sides. Confidence is the share of "
    "those with “if” that also have “then”. Lift is how many times more than usual that is.",
    "itemsets": "Support is the share of the data that has all of the items.",
}
_OF_CLASSES = (
    " Confidence is the share of those that have the favoured value, and lift is how many times "
    "more than usual that is."
)
_SIGNIFICANT = (
    " “Beyond chance” (significant) allows for the error and for how many rules were tried; “no” "
    "means not shown, rather than false. A range is for one rule by itself, so a rule whose range "
    "leaves out 1 can still be “unsure”: of many rules, some get there by luck."
)
_ALTERED = " An “altered” figure was changed on purpose, and can be far from the truth."


def explorer(name: str, listing: PageTable, caveats: str, where: str) -> Element:
    """The section of "rules" or of "itemsets", which ends with what its columns mean."""
    title, tested = name.capitalize(), "significant" in listing.figures
    if not len(listing):
        return section(
            name,
            title,
            tag("p.lead", listing.scope, " Lower thresholds may find some."),
            where=where,
        )
    meaning = _MEANINGS[name] + _OF_CLASSES * ("class" in listing.sides) + _SIGNIFICANT * tested
    meaning += f" Here “the data” and “usual” mean only the rows with {where}." * bool(where)
    if "risk_ratio" in listing.figures:
        meaning += f" The risk ratio sets those with “if” against those without{listing.alike}."
    measures = [each for each in (*MEASURES, "risk_ratio") if each in listing.figures]
    header = [_heading("th", each, _HEADINGS[each]) for each in listing.sides]
    titles = {"risk_ratio": "Adjusted ratio" if listing.alike else "Risk ratio"}
    header += [_heading("th.number", each, titles.get(each, each.title())) for each in measures]
    header += [_heading("th.number", "significant", "Beyond chance")] * tested
    plotted = name == "rules" and bool((listing.figures["lift"] > 0).any())
    return section(
        name,
        title,
        tag("p.lead.scope", listing.scope),
        tag("p.cut", listing.cut) if listing.cut else None,
        tag(
            "div.explorer",
            tag("noscript", "This table needs JavaScript. Open the file in a web browser."),
            tag("div.filters", _filters(listing, measures)),
            _plot() if plotted else None,
            tag(
                "div.tools",
                tag("output", aria_live="polite"),
                tag("button", "Download CSV", type="button", name="download"),
                tag("button", "Copy", type="button", name="copy"),
                tag("button", "Print", type="button", name="print"),
                tag("p.told", role="status"),
            ),
            table(header),
            tag("p.nothing", hidden=""),
            _pager(),
        ),
        tag("p.note", meaning + _ALTERED * bool(listing.flags("altered").any()), " ", caveats),
        where=where,
    )


def _filters(listing: PageTable, measures: list[str]) -> list[Element]:
    def field(label: str, kind: str, name: str, **attributes: object) -> Element:
        if kind == "number":  # A browser's own would drop a decimal comma, and read 2,5 as 25.
            attributes |= {"inputmode": "decimal", "placeholder": "any"}
        box = tag(
            "input",
            type=kind.replace("number", "text"),
            name=name,
            autocomplete="off",
            **attributes,
        )
        return tag(f"label.{kind}", [box, label] if kind == "checkbox" else [label, box])

    hint = "one, two -without"
    fields = [field("Search items", "search", " ".join(listing.sides), placeholder=hint)]
    if "items" in listing.sides:
        fields.append(field("Size ≥", "number", "items"))
    else:
        fields += [
            field(_HEADINGS[each], "search", each, placeholder=hint) for each in listing.sides
        ]
    for each in measures:
        label = f"{each.capitalize().replace('_', ' ')}{' %' * (each in MEASURES[:2])} ≥"
        fields.append(field(label, "number", each))
    if "significant" in listing.figures:
        fields.append(field("Only beyond chance", "checkbox", "significant"))
    if "antecedents" in listing.sides:
        fields.append(field("Only if better than a simpler rule", "checkbox", "improving"))
    if listing.flags("altered").any():
        fields.append(field("Only unaltered", "checkbox", "altered", data_without=""))
    return fields


def _heading(name: str, column: str, label: str) -> Element:
    return tag(name, tag("button", label, type="button"), scope="col", data_column=column)


def _plot() -> Element:
    keys = "The rules by support and confidence. Arrow keys go through them; Enter opens one."
    return tag(
        "figure",
        tag("canvas", role="application", aria_label=keys, tabindex=0),
        tag("div.tip", hidden="", role="status"),
        tag(
            "figcaption",
            tag("span.hollow", "○ altered", hidden=""),
            ["Lift ", tag("span.low"), tag("span.ramp"), tag("span.high")],
        ),
    )


def _pager() -> Element:
    sizes = (tag("option", f"{size} a page", value=size) for size in (15, 100, 1000))
    number = tag("input", type="number", name="page", min=1, value=1, autocomplete="off")
    return tag(
        "div.pager",
        tag("select", sizes, aria_label="Rows a page", autocomplete="off"),
        tag("button", "Previous", type="button", value=-1),
        tag("label", "Page ", number, tag("span.pages")),
        tag("button", "Next", type="button", value=1),
    )


def explorer_data(tables: Mapping[str, PageTable], label: Callable[[str], str]) -> dict[str, Any]:
    """The tables by columns. Sides point into `sets`, and those into `items` and `labels`."""
    sets: dict[tuple[str, ...], int] = {}
    items: dict[str, int] = {}
    data: dict[str, Any] = {"formula": [FORMULA, NO_FORMULA]}
    for name, listing in tables.items():
        figures = dict(listing.figures)
        if "antecedents" in listing.sides:
            figures["improving"] = listing.improving()
        reversers = enumerate(figures.pop("reversed_by", ()))
        data[name] = {
            "reversed": {
                str(row): escape_controls(", ".join(own)) for row, own in reversers if own
            },
            "tested": "risk_ratio" if listing.facts.by_risk else "lift",
            "sides": {
                side: [sets.setdefault(each, len(sets)) for each in column]
                for side, column in listing.sides.items()
            },
            "figures": {key: _rounded(key, column) for key, column in figures.items()},
        }
    data["sets"] = [[items.setdefault(item, len(items)) for item in each] for each in sets]
    data["items"] = [*map(escape_controls, items)]
    data["labels"] = [escape_controls(label(item)) for item in items]
    return data


def _rounded(name: str, column: NDArray[Any]) -> list[float | None]:
    """Flags as 0 and 1, figures to six digits, and bounds outwards to four."""
    if column.dtype == np.bool_:
        return list(column.astype(int).tolist())
    rounding = {"low": np.floor, "high": np.ceil}.get(name.rpartition("_")[2], np.rint)
    with np.errstate(all="ignore"):
        digits = np.nan_to_num(np.floor(np.log10(column)), neginf=0).clip(-12, 3)
        scale = 10.0 ** ((5 if rounding is np.rint else 3) - digits)
        values = rounding(column * scale) / scale
    return [value if math.isfinite(value) else None for value in values.tolist()]
