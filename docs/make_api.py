"""Write api.md from the package's signatures and docstrings. A test keeps the two in step."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import veilmine as vm

PAGE = Path(__file__).with_name("api.md")
HEAD = """\
# Python API

`import veilmine as vm`. This page is made from the docstrings by `python docs/make_api.py`;
`help(vm.NAME)` adds the types. [Commands](reference.md) says which command each function is, and
which errors it raises.
"""
SHARED_BY = 3
CONSTRUCTED = vm.Ledger, vm.Model, vm.Site
"""The classes that users call. Only the library makes the others."""


def members(kind: type) -> Iterator[tuple[str, Any]]:
    """A class's public methods and properties that have a docstring, in the order written."""
    own = [each for each in kind.__mro__ if each.__module__.startswith("veilmine")]
    for name in dict.fromkeys(name for each in own for name in vars(each)):
        found = inspect.getattr_static(kind, name)
        if name == "__init__" and kind in CONSTRUCTED:
            yield "", kind.__init__
        elif name.startswith("_") or not found.__doc__:
            continue
        elif isinstance(found, property) or hasattr(found, "attrname"):
            yield f".{name}", found
        elif inspect.isfunction(found) or isinstance(found, classmethod):
            yield f".{name}", getattr(kind, name)


def prose_of(thing: Any) -> str:
    return (inspect.getdoc(thing) or "").partition("\nArgs:")[0].strip()


def arguments_of(function: Callable[..., Any]) -> list[tuple[str, str, str]]:
    """The name, default and description of each argument that the docstring lists."""
    listed = (inspect.getdoc(function) or "").partition("\nArgs:")[2]
    parameters, rows = inspect.signature(function).parameters, []
    for name, text in re.findall(r"(?ms)^ {4}(\w+): (.*?)(?=^ {0,4}\S|\Z)", listed):
        default = parameters[name].default
        shown = "" if default is inspect.Parameter.empty else f"`{default!r}`"
        rows.append((name, shown, " ".join(text.split()).replace("|", "\\|")))
    return rows


def call_of(name: str, function: Any) -> str:
    if not callable(function):
        return name
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [
        "*" * (p.kind is p.VAR_POSITIONAL) + p.name + "=" * (p.kind is p.KEYWORD_ONLY)
        for p in given
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD
    ]
    return f"{name}({', '.join(needed + ['...'] * (len(needed) < len(given)))})"


def table(rows: list[tuple[str, str, str]]) -> str:
    lines = (f"| `{name}` | {default} | {text} |" for name, default, text in rows)
    return "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *lines])


def entry(title: str, thing: Any, shared: set[tuple[str, str, str]]) -> Iterator[str]:
    yield title
    yield prose_of(thing)
    rows = arguments_of(thing) if inspect.isroutine(thing) else []
    if own := [row for row in rows if row not in shared]:
        yield table(own)
    if others := [f"`{row[0]}`" for row in rows if row in shared]:
        yield f"[Shared keywords](#shared-keywords): {', '.join(others)}."


def page() -> str:
    exports = {name: getattr(vm, name) for name in vm.__all__}
    functions = {name: each for name, each in exports.items() if not inspect.isclass(each)}
    classes = {name: each for name, each in exports.items() if inspect.isclass(each)}
    routines = [*functions.values(), *(m for kind in classes.values() for _, m in members(kind))]
    uses = Counter(row for each in routines if callable(each) for row in arguments_of(each))
    shared: set[tuple[str, str, str]] = set()
    for row, count in uses.most_common():
        if count >= SHARED_BY and row[1] and all(row[0] != other[0] for other in shared):
            shared.add(row)
    parts = [HEAD.rstrip(), "## Functions"]
    for name, function in functions.items():
        parts += entry(f"### `{call_of(name, function)}`", function, shared)
    parts.append("## Classes")
    for name, kind in classes.items():
        parts += entry(f"### `{name}`", kind, shared)
        brief = []
        for member, thing in members(kind):
            if callable(thing) and arguments_of(thing):
                parts += entry(f"#### `{call_of(name + member, thing)}`", thing, shared)
            else:
                text = " ".join(prose_of(thing).split())
                brief.append(f"- `{call_of(name + member, thing)}`: {text}")
        if brief:
            at = len(parts) - parts[::-1].index(f"### `{name}`") + 1
            parts.insert(at, "\n".join(brief))
    return "\n\n".join([*parts, "## Shared keywords", table(sorted(shared))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
