"""The report on shapes. It is drawn from the result alone, which holds no more than it may."""

import base64

from veilmine.report.markup import counted, page, percent, section, table, tag
from veilmine.report.motif_plots import picture_bytes
from veilmine.report.protection import shape_protection
from veilmine.report.shapes.plots import plot_shapes
from veilmine.series.shapes.calendar import spell_time
from veilmine.series.shapes.results import SHOWN_UNUSUAL, Shapes


def shape_page(shapes: Shapes) -> bytes:
    """One self-contained page: the protection, the shapes and the unusual windows."""
    about = "about " * bool(shapes.guarantee)
    drawing = base64.b64encode(picture_bytes(plot_shapes(shapes), "svg")).decode()
    image = tag("img", src=f"data:image/svg+xml;base64,{drawing}", alt="The curve of each shape")
    typical = [
        (str(number), f"{about}{each.count:,}", percent(each.share), each.when or "")
        for number, each in enumerate(shapes, 1)
    ]
    unusual = [
        (w.series, spell_time(w.start if w.time is None else w.time), f"{w.score:.1f}", w.reason)
        for w in (shapes.unusual or ())[:SHOWN_UNUSUAL]
    ]
    listed = [
        table([tag("th", name) for name in names], ([tag("td", c) for c in row] for row in rows))
        for names, rows in (
            (("Shape", "Windows", "Share", "When"), typical),
            (("Series", "Start", "Score", "By"), unusual),
        )
    ]
    notes = (tag("p.lead", text) for text in (shapes.why_fewer, *(shapes.notes or ())) if text)
    picture = tag("div.scroll.picture", image, tabindex=0)
    sections = [shape_protection(shapes), section("shapes", "Shapes", listed[0], picture, notes)]
    if unusual:
        sections.append(section("unusual", "Most unusual windows", listed[1]))
    windows = [] if shapes.windows is None else [about + counted(shapes.windows, "window")]
    facts = [*windows, counted(len(shapes), "shape")]
    return page("Typical shapes", facts, sections)
