"""The report on a table or on baskets. Its long tables are data, which the page's script shows."""

from collections.abc import Iterable, Mapping
from itertools import islice
from xml.etree.ElementTree import Element

from veilmine.io.output.escaping import escape_controls
from veilmine.report.dependence import dependence_section
from veilmine.report.markup import Content, counted, page, percent, section, table, tag
from veilmine.report.protection import table_protection
from veilmine.report.selection import Selection


def mining_page(selection: Selection) -> bytes:
    source, request = selection.source, selection.request
    baskets = source.domain.baskets
    rows = counted(selection.itemsets.rows, "basket" if baskets else "row")
    noisy = source.guarantee is not None and source.guarantee["kind"] != "t-closeness"
    facts = [
        f"Counted in {'the last ' * (request.method == 'moment')}{rows}"
        if request.exact
        else f"Estimated from a model of {'about ' * noisy}{rows}",
        counted(len(source.domain) - len(source.hidden), "item" if baskets else "column"),
    ]
    if source.weighted is not None:
        facts.append(f"weighted by {source.weighted.column}")
    if given := request.given:
        facts.append(f"only where {_evidence(given)}")
    sections = [
        table_protection(source.guarantee, exact=request.exact, baskets=source.domain.baskets),
        _rules(selection),
        _itemsets(selection),
    ]
    if (density := source.learned()) is not None:
        sections.append(dependence_section(density, source.hidden))
    return page("Frequent patterns", facts, sections, _data(selection))


def _evidence(given: str | Mapping[str, object] | Iterable[str]) -> str:
    if isinstance(given, Mapping):
        given = [f"{column}={value}" for column, value in given.items()]
    return given if isinstance(given, str) else " and ".join(given)


def _data(selection: Selection) -> dict[str, object]:
    """Rows point into `sets`, and those into `items`, which holds only what some row shows."""
    sets: dict[tuple[str, ...], int] = {}
    items: dict[str, int] = {}

    def row(record: tuple[tuple[str, ...] | float, ...]) -> list[float]:
        return [
            sets.setdefault(cell, len(sets)) if isinstance(cell, tuple) else float(f"{cell:.6g}")
            for cell in record
        ]

    return {
        "itemsets": [*map(row, islice(selection.itemsets, selection.most))],
        "rules": [*map(row, selection.rules or ())],
        "sets": [[items.setdefault(item, len(items)) for item in each] for each in sets],
        "items": [*map(escape_controls, items)],
    }


def _itemsets(selection: Selection) -> Element:
    itemsets, request = selection.itemsets, selection.request
    kind = "" if request.kind == "all" else f"{request.kind} "
    lead = f"{counted(len(itemsets), f'{kind}itemset')} with {_listed(_thresholds(selection))}"
    if len(itemsets) == request.top:
        lead = f"The most frequent {lead}"
    if len(itemsets) > selection.most:
        lead += f"; the {selection.most:,} most frequent are here"
    explorer = _explorer(
        [_search("Search items", "0"), _least("Size", 0, 1), _least("Support %", 1, 100)],
        [_column("Items", "set"), _column("Support", "share")],
    )
    return section(
        "itemsets",
        "Itemsets",
        tag("p.lead", f"{lead}. Support is the share of the data that has all of the items."),
        explorer if len(itemsets) else None,
    )


def _thresholds(selection: Selection) -> list[str]:
    itemsets, request = selection.itemsets, selection.request
    least = itemsets[-1].support if len(itemsets) == request.top else itemsets.min_support
    size = [f"at most {counted(request.max_len, 'item')}"] if request.max_len else []
    named = (f"“{item}”" for item in request.with_items)
    return [*named, f"a support of {percent(least)} or more", *size]


def _listed(terms: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(terms[:-1]), terms[-1]]))


def _rules(selection: Selection) -> Element:
    count, asked = len(selection.rules or ()), selection.rule_request
    terms = _thresholds(selection)
    if asked.confidence:
        terms.append(f"a confidence of {percent(asked.confidence)} or more")
    if asked.min_lift:
        terms.append(f"a lift of {asked.min_lift:g} or more")
    if asked.prune:
        terms.append("no simpler rule as confident")
    lead = f"{counted(count, 'rule')} with {_listed(terms)}"
    if count == selection.most:
        lead += f": the first by {asked.sort_by}, as the page takes no more"
    if not count:
        return section("rules", "Rules", tag("p.lead", f"{lead}. Lower thresholds may find some."))
    explorer = _explorer(
        [
            _search("Search items", "0 1"),
            _search("Then", "1"),
            _least("Support %", 2, 100),
            _least("Confidence %", 3, 100),
            _least("Lift", 4, 1),
        ],
        [
            _column("If", "set"),
            _column("Then", "set"),
            _column("Support", "share"),
            _column("Confidence", "share"),
            _column("Lift", "ratio"),
        ],
        tag(
            "figure",
            tag("canvas", role="img", aria_label="The rules, by support and confidence"),
            tag("div.tip", hidden=""),
            tag("figcaption", "Lift ", tag("span.low"), tag("span.ramp"), tag("span.high")),
        ),
    )
    explained = (
        "Of the data that matches “if”, the share that also matches “then” is the confidence; lift "
        "is how many times more than usual that is."
    )
    return section("rules", "Rules", tag("p.lead", f"{lead}. {explained}"), explorer)


def _explorer(filters: list[Element], header: list[Element], plot: Content = None) -> Element:
    sizes = (tag("option", f"{size} a page", value=size) for size in (15, 100, 1000))
    return tag(
        "div.explorer",
        tag("noscript", "This table needs JavaScript. Open the file in a web browser."),
        tag("div.filters", filters),
        plot,
        table(header),
        tag(
            "div.pager",
            tag("output", aria_live="polite"),
            tag("select", sizes, aria_label="Rows a page"),
            tag("button", "Previous", type="button", value=-1),
            tag("button", "Next", type="button", value=1),
        ),
    )


def _search(label: str, columns: str) -> Element:
    field = tag("input", type="search", placeholder="word  -without", data_columns=columns)
    return tag("label.search", label, field)


def _least(label: str, column: int, scale: int) -> Element:
    field = tag(
        "input", type="number", step="any", placeholder="any", data_columns=column, data_scale=scale
    )
    return tag("label", f"{label} ≥", field)


def _column(label: str, kind: str) -> Element:
    name = "th" if kind == "set" else "th.number"
    return tag(name, tag("button", label, type="button"), scope="col", data_kind=kind)
