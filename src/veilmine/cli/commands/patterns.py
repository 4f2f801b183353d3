"""The command of each kind of pattern, such as `veilmine rules`."""

from typing import Any

import typer

from veilmine.cli.arguments import Data, Source
from veilmine.cli.command import command
from veilmine.cli.output import Output, show
from veilmine.kinds import Kind, all_kinds
from veilmine.spec import Spec


def register(app: typer.Typer) -> None:
    for kind in all_kinds():
        add(app, kind)


def add(app: typer.Typer, kind: Kind) -> None:
    """Give `app` the command of one kind."""

    def find(data: Any, spec: Spec, output: Output) -> None:
        asked = spec.keywords()
        show(kind.load("find")(data, **asked), output, data, whole="top" in asked)

    data = Source if kind.data == "table" else Data
    find.__annotations__ = {"data": data, "spec": kind.spec, "output": kind.output}
    find.__doc__ = kind.summary
    command(app, name=kind.name, example=kind.example, common=kind.common)(find)
