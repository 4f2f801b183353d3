"""HTML building blocks of a self-contained page, kept as a tree so that text stays escaped."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata, resources
from typing import TypeAlias
from xml.etree.ElementTree import Element, tostring

from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.writing import json_text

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


def section(name: str, title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), content, id=name)


def table(header: Sequence[Element], rows: Iterable[Sequence[Element]] = ()) -> Element:
    body = tag("tbody", (tag("tr", cells) for cells in rows))
    return tag("div.scroll", tag("table", tag("thead", tag("tr", header)), body), tabindex=0)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def page(
    title: str,
    facts: Sequence[str],
    sections: Sequence[Element],
    data: Mapping[str, object] | None = None,
) -> bytes:
    """The whole document. With `data` comes the script that fills the tables from it."""
    style = _asset("style", "report.css")
    scripts = [] if data is None else [_asset("script", "report.js")]
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {' '.join(map(_digest, scripts)) or _NONE}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · Veilmine"),
        tag("link", rel="icon", href="data:,"),
        style,
    )
    links = (tag("a", each.findtext(".//h2"), href=f"#{each.get('id')}") for each in sections)
    body = tag(
        "body",
        tag(
            "header",
            tag("div", tag("h1", title), tag("p.facts", " · ".join(facts))),
            tag("nav", links),
        ),
        tag("main", sections),
        tag(
            "footer",
            f"Made by Veilmine {metadata.version('veilmine')}. This file is complete in itself: "
            "it loads nothing and sends nothing.",
        ),
        None if data is None else _data(data),
        scripts,
    )
    document = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{document}\n".encode()


_NONE = "'none'"


def _asset(name: str, file: str) -> Element:
    element = Element(name)
    element.text = (resources.files("veilmine.report") / "assets" / file).read_text("utf-8")
    return element


def _digest(element: Element) -> str:
    digest = hashlib.sha256((element.text or "").encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _data(data: Mapping[str, object]) -> Element:
    element = tag("script", id="data", type="application/json")
    # Nothing is escaped inside a script element, so no label may be able to close it.
    element.text = json_text(data).replace("<", "\\u003c")
    return element
