"""The command of each kind of pattern, such as `veilmine rules`."""

from typing import Any

from veilmine.cli.arguments import Data, Source
from veilmine.cli.command import Command
from veilmine.cli.output import Output, show
from veilmine.kinds import Kind
from veilmine.spec import Spec


def command_of(kind: Kind) -> Command:
    def find(data: Any, spec: Spec, output: Output) -> None:
        asked = spec.keywords()
        show(kind.load("find")(data, **asked), output, data, whole="top" in asked)

    data = Source if kind.data == "table" else Data
    find.__annotations__ = {"data": data, "spec": kind.spec, "output": kind.output}
    find.__doc__ = kind.summary
    return Command(find, kind.name, kind.example, kind.common)
