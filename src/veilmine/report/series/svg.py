"""Cards as HTML, with charts as inline SVG, which takes the page's colours and fits a phone."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.report.markup import tag
from veilmine.report.series.charts import FURTHER, Chart, ChartCard, Drawn

_WIDTH, _TOP = 300, 10
_LETTER = 5.6  # The width of one, about.


def card_grid(cards: Iterable[ChartCard]) -> Element:
    return tag("div.cards", map(_card, cards))


def _card(card: ChartCard) -> Element:
    numbered = card.colour is not None
    return tag(
        "article.card" + (f".kind{min(card.colour or 0, FURTHER)}" if numbered else ""),
        tag("h3", tag("span.swatch") if numbered else None, card.title) if card.title else None,
        (tag("p.note", note) for note in card.notes if note),
        map(_figure, (*card.charts, *card.bars)),
    )


def _figure(chart: Chart) -> Element:
    left = 8 + _LETTER * max(map(len, chart.yticks.values()), default=0)
    right, bottom = _WIDTH - 8, _TOP + chart.height
    lows, highs = np.transpose([chart.xlim, chart.ylim])
    scale = np.array([right - left, -chart.height]) / np.where(highs == lows, 1, highs - lows)

    def placed(points: Floats) -> Floats:
        return np.asarray((points - lows) * scale + (left, bottom))

    def drawn(mark: Drawn) -> Element:
        look, corners = f"{mark.style}.kind{mark.colour}", placed(mark.points[:, :2])
        if mark.style in ("bars", "all"):
            boxes = np.hstack([corners, mark.points[:, 2:] * scale]).tolist()
            path = (f"M{x:.1f} {y:.1f}h{w:.2f}v{h:.1f}h{-w:.2f}z" for x, y, w, h in boxes)
            return tag(f"path.{look}", d="".join(path))
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners.tolist())
        return tag(f"{'polygon' if mark.style == 'band' else 'polyline'}.{look}", points=points)

    def text(words: str, x: float, y: float, below: float, name: str = "text") -> Element:
        x, y = placed(np.array([x, y]))
        return tag(name, words, x=f"{x - 4 * (name != 'text'):.1f}", y=f"{y + below:.1f}")

    rules = (placed(np.array([0, y]))[1] for y in chart.yticks if chart.grid)
    drawing = tag(
        "svg",
        tag("path.axis", d="".join(f"M{left:.1f} {y:.1f}H{right}" for y in rules)),
        (text(name, lows[0], y, 3, "text.end") for y, name in chart.yticks.items()),
        (text(name, x, lows[1], 13) for x, name in chart.xticks.items()),
        text(chart.xlabel, sum(chart.xlim) / 2, lows[1], 25) if chart.xlabel else None,
        map(drawn, chart.marks),
        (text(name, x, y, -2) for x, y, name in chart.labels),
        viewBox=f"0 0 {_WIDTH} {bottom + (28 if chart.xlabel else 16):g}",
        role="img",
        aria_label=f"{chart.caption}. {chart.told}".strip(),
    )
    return tag("figure", tag("figcaption", chart.caption), drawing)
