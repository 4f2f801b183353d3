"""Turning a function into a command, with a flag for each option of the specs that it takes.

    @command("veilmine score patients.vmine new.csv --outliers 10")
    def score(
        model: ModelFile,
        reading: ReadOptions,
        outliers: int | None = option(None, "K", "Only the K least probable rows."),
    ) -> None:

A parameter is an `Argument`, a `Spec`, or an `option` that the library has no keyword for.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import click

from veilmine.errors import InputError, telling_costs, with_flags
from veilmine.guarantee.options import BudgetOptions
from veilmine.io.locations.outputs import check_output, input_files, is_release
from veilmine.io.output.options import ModelOutput, Output
from veilmine.spec import Option, Spec

_COMMON = "Common options"


@dataclass(frozen=True)
class Argument:
    """In a parameter's `Annotated`: a value without a flag, or several if the type is a list."""

    metavar: str
    help: str
    reads: Callable[[Any], Iterable[object]] | None = None
    """The inputs that a value stands for, if not itself."""


class Command(click.Command):
    """A function as a command. The files that its specs would write are checked before it runs."""

    def __init__(self, function: Callable[..., None], name: str, example: str, common: str) -> None:
        super().__init__(name, **_described(inspect.getdoc(function) or "", example))
        self._function, self._common = function, common.split()
        self._arguments: dict[str, tuple[Any, Argument]] = {}
        self._specs: dict[str, type[Spec]] = {}
        own: dict[str, Any] = {"__annotations__": {}}
        for key, each in inspect.signature(function).parameters.items():
            if isinstance(each.default, Field):
                own[key], own["__annotations__"][key] = each.default, each.annotation
            elif get_origin(each.annotation) is Annotated:
                self._arguments[key] = get_args(each.annotation)
            else:
                self._specs[key] = each.annotation
        self._own: type[Spec] = type("Own", (Spec,), own)

    @cached_property
    def _sections(self) -> dict[str, list[click.Parameter]]:
        """The flags by heading. Making those of every command would slow each start."""
        specs = self._own, *self._specs.values()
        options = {name: each for spec in specs for name, each in spec.options().items()}
        sections: dict[str, list[click.Parameter]] = {}
        for name in dict.fromkeys([*(name for name in self._common if name in options), *options]):
            heading = _COMMON if name in self._common else options[name].heading
            sections.setdefault(heading, []).extend(_flags(options[name]))
        return sections

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        arguments = (_argument(key, *each) for key, each in self._arguments.items())
        flags = (flag for flags in self._sections.values() for flag in flags)
        return [*arguments, *flags, *super().get_params(ctx)]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the arguments, the common options, and then each group under its heading."""
        sections = {"Arguments": [(a.metavar, a.help) for _, a in self._arguments.values()]}
        for heading, flags in self._sections.items():
            sections[heading] = [row for each in flags if (row := each.get_help_record(ctx))]
        write_sections(formatter, sections)

    def invoke(self, ctx: click.Context) -> None:
        specs = {key: _spec_of(spec, ctx.params) for key, spec in self._specs.items()}
        own = _spec_of(self._own, ctx.params)
        given = {key: ctx.params[key] for key in self._arguments}
        given = {key: list(one) if isinstance(one, tuple) else one for key, one in given.items()}
        _guard([own, *specs.values()], self._inputs(given))
        with telling_costs():
            self._function(**given, **specs, **{key: getattr(own, key) for key in own.options()})

    def _inputs(self, given: Mapping[str, Any]) -> Iterator[object]:
        for key, (_, argument) in self._arguments.items():
            for value in given[key] if isinstance(given[key], list) else [given[key]]:
                yield from argument.reads(value) if argument.reads else [value]


class Group(click.Group):
    """Commands under one name, which its help lists as they were added."""

    def __init__(self, name: str, summary: str, example: str) -> None:
        super().__init__(name, **_described(summary, example))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def command(
    example: str, *, common: str = "", name: str = "", group: Group | None = None
) -> Callable[[Callable[..., None]], Command]:
    """Make the decorated function a command, with `example` (one command a line) in its help.

    The help lists first the `common` options, which are keywords with spaces between.
    """

    def decorate(function: Callable[..., None]) -> Command:
        made = Command(function, name or function.__name__.strip("_"), example, common)
        if group is not None:
            group.add_command(made)
        return made

    return decorate


def write_sections(
    formatter: click.HelpFormatter, sections: Mapping[str, Sequence[tuple[str, str]]]
) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _described(text: str, example: str) -> dict[str, Any]:
    """The backspace stops the help formatter from rewrapping the example."""
    lines = "".join(f"\n  {line.strip()}" for line in example.strip().splitlines())
    summary = text.partition("\n\n")[0]
    return {"help": text, "short_help": summary, "epilog": f"\b\nExample:{lines}"}


def _guard(specs: Sequence[Spec], arguments: Iterable[object]) -> None:
    """Refuse, before any work or charge, the outputs that a run may not write or cannot give."""
    budgets = [spec.budget for spec in specs if isinstance(spec, BudgetOptions)]
    private, force = any(budgets), any(getattr(spec, "force", False) for spec in specs)
    for spec in specs:
        if isinstance(spec, Output) and private and spec.rows in spec.exact_rows:
            raise InputError(f"A private result lists no windows. Leave out --{spec.rows}.")
    if not (written := [(spec, path) for spec in specs for path in spec.files(written=True)]):
        return
    inputs = [*input_files([*arguments, *(path for spec in specs for path in spec.files())])]
    for spec, path in written:
        if isinstance(spec, ModelOutput):
            # Whether `protect` or `merge` makes a release is for its `save` to see.
            check_output(path, inputs, release=private or not budgets, force=force)
        else:
            mined = bool(budgets) and len(inputs) == 1 and is_release(inputs[0], noisy=True)
            check_output(path, inputs, protected=private or mined, force=force)


def _argument(name: str, kind: Any, declared: Argument) -> click.Argument:
    several = get_origin(kind) is list
    metavar, kind = declared.metavar + "..." * several, get_args(kind)[0] if several else kind
    nargs = -1 if several else 1
    return click.Argument([name], required=True, nargs=nargs, metavar=metavar, type=kind)


def _flags(option: Option) -> Iterator[click.Option]:
    """The flags of an option. One with a value collects all, or click would drop a first of two."""
    text, default, on = with_flags(option.help), option.default, option.flag or ""
    if not option.metavar:
        if flags := "/".join(filter(None, [on, option.off])):
            yield click.Option([option.name, flags], is_flag=True, default=None, help=text)
        return
    if not on:
        return
    if default not in (MISSING, None, ()) and "Default:" not in text:
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        text += f" Default: {shown}."
    yield click.Option(
        [option.name, *on.split()],
        type=option.types[0] if option.types in ([int], [float], [Path]) else str,
        multiple=True,
        required=default is MISSING,
        metavar=option.metavar,
        help=text + " Repeatable." * (option.many and not _splits(option)),
    )
    if option.off:
        yield click.Option(
            [f"no_{option.name}", option.off], is_flag=True, help=f"Do without {on}."
        )


def _splits(option: Option) -> bool:
    return option.many and "," in option.metavar and "=" not in option.metavar


def _spec_of(spec: type[Spec], values: Mapping[str, Any]) -> Spec:
    """The spec of the flags that were given."""
    given = {}
    for name, option in spec.options().items():
        if values.get(name) not in (None, ()):
            given[name] = _value_of(option, values[name])
        if values.get(f"no_{name}"):
            if name in given:
                raise InputError(f"`{option.off}` contradicts {option.marked}. Leave one out.")
            given[name] = False
    return spec.from_keywords(given)


def _value_of(option: Option, given: Any) -> Any:
    """What the keyword takes, from a switch or from all the values of a flag."""
    if not option.metavar:
        return given if option.flag else False
    if _splits(option):
        given = tuple(filter(None, (name.strip() for text in given for name in text.split(","))))
    elif not option.many:
        if len(given) > 1:
            raise InputError(f"{option.marked} is given more than once, and takes one value.")
        given = given[0]
    return option.parse(option.marked, given) if option.parse else given
