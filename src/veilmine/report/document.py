"""The frame of every page: its title, the banner on protection and trust, styles and scripts."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from veilmine.guarantee.provenance import Run
from veilmine.io.locations.addresses import Address
from veilmine.io.locations.paths import named_paths, source_name
from veilmine.io.output.writing import json_text
from veilmine.report.markup import listed, section, table, tag, terms
from veilmine.report.protection import Protection
from veilmine.series.calendar import MONTHS

_SCRIPTS = ("rows.js", "scatter.js", "export.js", "explorer.js")
_MOST_NAMES = 3


@dataclass(frozen=True, kw_only=True)
class Cover:
    """What a reader sees first: `subject` in the data called `name`, and how far to `trust` it."""

    subject: str
    name: str | None
    facts: Sequence[str]
    protection: Protection
    trust: str
    sites: Sequence[str]
    where: str = ""


def data_name(data: Any, *, private: bool = False) -> str | None:
    """What a page calls its source: files without their folders; None for data in memory.

    Files may be one person each, so a `private` page neither lists nor counts several.
    """
    paths = named_paths(data)
    if paths is None:
        return None
    if any(isinstance(path, Address) for path in paths):
        return "a database"
    if len(paths) > (1 if private else _MOST_NAMES):
        return "several files"
    return listed([Path(source_name(path)).absolute().name for path in paths])


def page(
    cover: Cover, sections: Sequence[Element], data: Mapping[str, object] | None = None
) -> bytes:
    """The whole document. With `data` comes the script that fills the tables from it."""
    today, protection = date.today(), cover.protection
    day = f"{today.day} {MONTHS[today.month - 1]} {today.year}"
    heading = f"{cover.subject} in {cover.name or 'unnamed data'}"
    heading += f", where {cover.where}" * bool(cover.where)
    pooled = [f"pooled over {', '.join(cover.sites)}"] * bool(cover.sites)
    heading += f", at {len(cover.sites)} sites" * bool(cover.sites)
    title = f"{heading} · {day} · {protection.headline}"
    style = _asset("style", "report.css")
    script = None if data is None else _asset("script", *_SCRIPTS)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("link", rel="icon", href="data:,"),
        style,
    )
    sections = [*sections, _protection_section(protection)]
    links = (tag("a", each.findtext("h2"), href=f"#{each.get('id')}") for each in sections)
    facts = " · ".join([*cover.facts, *pooled, f"page made on {day}"])
    banner = tag(
        f"aside.banner.{protection.grade}",
        tag("p.headline", protection.headline),
        terms(
            {
                "Who may have it": protection.audience,
                "What that allows": protection.allows,
                "How far to trust it": cover.trust,
            }
        ),
        aria_label="Protection and trust",
    )
    content = tag(
        "div.content",
        tag("header", tag("h1", heading), tag("p.facts", facts), tag("nav", links)),
        tag("main", banner, sections),
        tag(
            "footer",
            f"Made by Veilmine {metadata.version('veilmine')}. This file is complete in itself: "
            "it loads nothing and sends nothing.",
        ),
    )
    sheet = tag("div.sheet", tag(f"p.{protection.grade}", title))
    body = tag("body", sheet, content, None if data is None else _data(data), script)
    document = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{document}\n".encode()


def _protection_section(protection: Protection) -> Element:
    def points(title: str, sentences: Sequence[str]) -> Element:
        return tag("div", tag("h3", title), tag("ul", (tag("li", each) for each in sentences)))

    box = tag(
        f"div.protection.{protection.grade}",
        tag("p", protection.statement),
        _runs_table(protection.runs),
        tag(
            "div.pair",
            points("What is protected", protection.covered),
            points("What is not covered", protection.open),
        ),
        tag(
            "div.signature", (tag("p", each) for each in ("Approved for", "Name", "Date", "Signed"))
        ),
    )
    return section("protection", "Protection", box)


def _runs_table(runs: Sequence[Run]) -> Element | None:
    """The private runs behind the figures, unless the statement says all about the only one."""
    if len(runs) < 2 and not any(run.period for run in runs):
        return None
    header = [tag("th", name) for name in ("Private run", "Period", "Protects one", "Epsilon")]
    rows = (
        [run.purpose, run.period or "all rows", run.protects, f"{run.epsilon:g}"] for run in runs
    )
    return table(header, ([tag("td", str(cell)) for cell in row] for row in rows))


def _asset(name: str, *files: str) -> Element:
    folder, element = resources.files("veilmine.report") / "assets", Element(name)
    element.text = "\n".join((folder / file).read_text("utf-8") for file in files)
    return element


def _digest(element: Element | None) -> str:
    if element is None:
        return "'none'"
    digest = hashlib.sha256((element.text or "").encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _data(data: Mapping[str, object]) -> Element:
    element = tag("script", id="data", type="application/json")
    # Nothing is escaped inside a script element, so no label may be able to close it.
    element.text = json_text(data).replace("<", "\\u003c")
    return element
