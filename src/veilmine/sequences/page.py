"""The page on sequences: a diagram of the commonest paths, and a table of all."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from xml.etree.ElementTree import Element

from veilmine.report.document import Cover, page
from veilmine.report.markup import Content, counted, percent, percent_range, section, table, tag
from veilmine.report.protection import table_protection
from veilmine.sequences.results import EventSequence, Sequences

_MOST_ROWS = 2_000
_MOST_BOXES, _MOST_COLUMNS, _MOST_LETTERS = 20, 4, 26
_MOST_PATHS, _MOST = 400, 0.75
_BOX, _LINK, _ROW = 170, 80, 40

_Path = tuple[str, ...]


def sequence_page(found: Sequences, name: str | None = None) -> bytes:
    """One self-contained page, drawn from the result alone."""
    sites, shown = found.extra.get("sites", ()), found[:_MOST_ROWS]
    protection = table_protection(found.privacy, exact=True, baskets=True, sites=sites)
    if found.privacy is None:
        advice = "For a page to hand on, use differential privacy: “veilmine sequences --epsilon”."
        kept = [each for each in protection.open if "veilmine" not in each]
        protection = replace(protection, open=[*kept, advice])
    counts = "hold random noise, on purpose" if found.privacy else "are exact for this data"
    cover = Cover(
        subject="What follows what",
        name=name,
        facts=[
            counted(len(found), "sequence"),
            f"{'about ' * bool(found.privacy)}{found.people:,} people",
        ],
        protection=protection,
        trust=f"The counts {counts}. A range covers the figure for people like these 19 times in "
        "20. That one event follows another does not show that it causes it.",
        sites=sites,
    )
    return page(cover, [_paths(shown), _table(found, shown)])


def _paths(shown: list[EventSequence]) -> Element:
    """A tree of the commonest sequences, in which a box stands for the path up to it."""
    figures, boxes = {each.steps: each for each in shown}, dict[_Path, None]()
    ordered = any(each.significant for each in shown)
    for each in _longest([each for each in shown if each.significant or not ordered]):
        own = [each.steps[:end] for end in range(1, len(each.steps) + 1)]
        if len({*boxes, *own}) <= _MOST_BOXES:
            boxes |= dict.fromkeys(own)
    if not boxes:
        return section("paths", "Commonest paths", tag("p.lead", "There is no path to draw."))
    rows, free = dict[_Path, int](), count()

    def place(path: _Path) -> None:
        """A box stands in the row of its first branch."""
        branches = [box for box in boxes if box[:-1] == path]
        for branch in branches:
            place(branch)
        rows[path] = rows[branches[0]] if branches else next(free)

    place(())
    drawn = [part for box in boxes for part in _box(box, rows, figures.get(box))]
    width = max(map(len, boxes)) * (_BOX + _LINK) - _LINK
    told = "; ".join(" then ".join(box) for box in boxes if len(box) > 1)
    size = {"viewBox": f"0 0 {width} {next(free) * _ROW}", "width": round(width * 1.1)}
    which = "that are commoner than their reverse" if ordered else "in any order"
    return section(
        "paths",
        "Commonest paths",
        tag(
            "p.lead",
            f"The commonest sequences {which}, read from left to right. Each link gives the share "
            "of all people who came this far, and is as thick. Other events may lie between the "
            "steps, and a person can be on several paths.",
        ),
        tag("div.scroll", tag("svg.paths", drawn, role="img", aria_label=told, **size), tabindex=0),
    )


def _longest(found: list[EventSequence]) -> Iterator[EventSequence]:
    """Those that fit the diagram, but for any that a longer one holds with most of its people."""
    found = [each for each in found if len(each.steps) <= _MOST_COLUMNS][:_MOST_PATHS]

    def holds(longer: EventSequence, each: EventSequence) -> bool:
        rest = iter(longer.steps)
        near = len(longer.steps) > len(each.steps) and longer.support >= _MOST * each.support
        return near and all(step in rest for step in each.steps)

    return (each for each in found if not any(holds(longer, each) for longer in found))


def _box(path: _Path, rows: dict[_Path, int], figures: EventSequence | None) -> Iterator[Element]:
    x, y = (len(path) - 1) * (_BOX + _LINK), rows[path] * _ROW + _ROW // 2
    if len(path) > 1:
        start, share = rows[path[:-1]] * _ROW + _ROW // 2, figures.support if figures else 0
        curve = f"M{x - _LINK} {start}C{x - 55} {start} {x - 65} {y} {x - 40} {y}H{x}"
        yield tag("path.link", d=curve, stroke_width=f"{1 + 13 * share:.1f}")
        if figures:
            yield tag("text.end", percent(share), x=x - 3, y=y - 10)
    label = path[-1] if len(path[-1]) <= _MOST_LETTERS else f"{path[-1][: _MOST_LETTERS - 1]}…"
    yield tag("rect.all", tag("title", path[-1]), x=x, y=y - 13, width=_BOX, height=26, rx=4)
    yield tag("text.event", label, x=x + _BOX // 2, y=y + 4)


def _table(found: Sequences, shown: list[EventSequence]) -> Element:
    def share(each: EventSequence, name: str) -> Element:
        value, low, high = (getattr(each, name + end) for end in ("", "_low", "_high"))
        return tag("td.number", percent(value), " ", tag("small", percent_range(low, high)))

    def cells(each: EventSequence) -> Iterator[Element]:
        steps: list[Content] = [
            part for step in each.steps for part in (" → ", tag("span.item", step))
        ]
        yield tag("td", steps[1:])
        yield share(each, "support")
        if "earlier_support" in found._values:
            yield tag("td.number", percent(each.earlier_support or 0))
        yield share(each, "confidence")
        yield tag("td.number", percent(each.reverse_support))
        yield tag("td.number", "yes" if each.significant else "not shown")
        if timed:
            yield tag("td.number", found._gap_text(each.median_gap))

    timed = "median_gap" in found._values
    names = [
        "People",
        *["Earlier"] * ("earlier_support" in found._values),
        "Go on to the last step",
    ]
    names += ["In reverse order", "Commoner than the reverse", *["Median last gap"] * timed]
    header = [tag("th", "Sequence"), *(tag("th.number", name) for name in names)]
    return section(
        "sequences",
        "Sequences",
        tag(
            "p.lead",
            found._scope().replace(">=", "of at least"),
            " “People” is the share who have these events in this order. “Go on to the last step” "
            "is that share among those who have the steps before it.",
        ),
        tag("p.cut", f"Only the {len(shown):,} commonest are here.")
        if len(shown) < len(found)
        else None,
        table(header, ([*cells(each)] for each in shown)),
    )
