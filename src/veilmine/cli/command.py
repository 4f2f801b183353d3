"""Turning a function into a command, with a flag for each option of the specs that it takes."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass
from functools import partial
from typing import Annotated, Any, TypeVar, get_args

import typer
from typer.core import TyperCommand

from veilmine.errors import InputError, telling_costs, with_flags
from veilmine.io.locations.outputs import check_output, input_files
from veilmine.io.output.options import ModelOutput, Output
from veilmine.spec import Option, Spec

F = TypeVar("F", bound=Callable[..., None])

_COMMON = "Common options"


@dataclass(frozen=True)
class Reads:
    """In an argument's `Annotated`: the inputs that its value stands for, if not itself."""

    files: Callable[[Any], Iterable[object]]


class _Command(TyperCommand):
    """A command whose flags are made when it is chosen: making them all would slow every start."""

    complete: "Callable[[], Any] | None" = None

    def get_params(self, ctx: Any) -> list[Any]:
        if self.complete is not None:
            whole, self.complete = self.complete(), None
            self.params, self.callback = whole.params, whole.callback
        return super().get_params(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for a flag that takes one: the parser would drop the first."""
        order: list[Any] = self.make_parser(ctx).parse_args(args=list(args))[2]
        for each in order:
            single = each.param_type_name == "option" and not (each.multiple or each.is_flag)
            if single and order.count(each) > 1:
                ctx.fail(f"{each.opts[0]} is given more than once, and takes one value")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the arguments, the common options, and then each group under its heading."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], _COMMON: []}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                own = "Arguments" if each.param_type_name == "argument" else "Options"
                sections.setdefault(getattr(each, "rich_help_panel", None) or own, []).append(
                    record
                )
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def command(
    app: typer.Typer, *, example: str, name: str | None = None, common: str = ""
) -> Callable[[F], F]:
    """Add the decorated function to `app`, with `example` (one command a line) in its help.

    A parameter annotated with a `Spec` stands for all of its options, and receives an instance.
    The files that they would write are checked before the function runs.
    The help lists first the `common` options, which are keywords with spaces between.
    """

    def add(function: F) -> F:
        description = inspect.getdoc(function) or ""
        complete = staticmethod(partial(_with_flags, function, common.split()))
        app.command(
            name or function.__name__.strip("_").replace("_", "-"),
            cls=type("Command", (_Command,), {"complete": complete}),
            help=description,
            short_help=description.partition("\n\n")[0],
            epilog=_epilog(example),
        )(lambda: None)
        return function

    return add


def _with_flags(function: Callable[..., None], common: list[str]) -> Any:
    """Typer's command for the function."""
    own = inspect.signature(function).parameters
    specs = {key: each.annotation for key, each in own.items() if _is_spec(each.annotation)}

    def invoke(**values: Any) -> None:
        given = {key: _spec_of(spec, values) for key, spec in specs.items()}
        plain = {key: values[key] for key in own if key not in specs}
        _guard([*given.values()], [(own[key].annotation, plain[key]) for key in plain])
        with telling_costs():
            function(**given, **plain)

    parameters = [own[key].replace(kind=own[key].KEYWORD_ONLY) for key in own if key not in specs]
    options = {name: each for spec in specs.values() for name, each in spec.options().items()}
    for name in dict.fromkeys([*(name for name in common if name in options), *options]):
        parameters += _flags(options[name], _COMMON if name in common else options[name].heading)
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {each.name: each.annotation for each in parameters}
    app = typer.Typer(add_completion=False)
    app.command()(invoke)
    return typer.main.get_command(app)


def _guard(specs: Sequence[Spec], arguments: Sequence[tuple[Any, Any]]) -> None:
    """Refuse, before any work or charge, the outputs that a run may not write or cannot give."""

    def sources() -> Iterator[object]:
        for annotation, value in arguments:
            reads = [each for each in get_args(annotation) if isinstance(each, Reads)]
            values = value if isinstance(value, list) else [value]
            yield from reads[0].files(value) if reads else values
        for spec in specs:
            yield from spec.files()

    private = any(getattr(spec, "epsilon", None) is not None for spec in specs)
    for spec in specs:
        if isinstance(spec, Output) and private and spec.rows in spec.exact_rows:
            raise InputError(f"A private result lists no windows. Leave out --{spec.rows}.")
        for path in spec.files(written=True):
            # Whether a model is a release is for its `save` to see.
            force = isinstance(spec, ModelOutput) or getattr(spec, "force", False)
            check_output(path, input_files(sources()), force=force)


def subcommands(app: typer.Typer, name: str, *, help: str, example: str) -> typer.Typer:
    """A group of commands under `name`."""
    group = typer.Typer(
        help=help,
        short_help=help,
        epilog=_epilog(example),
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    app.add_typer(group, name=name)
    return group


def _epilog(example: str) -> str:
    """The backspace stops the help formatter from rewrapping the paragraph."""
    return "\b\nExample:\n" + "\n".join(
        f"  {line.strip()}" for line in example.strip().splitlines()
    )


def comma_separated(values: Sequence[str] | None) -> tuple[str, ...]:
    """The names in an option that takes `a,b` and may be repeated."""
    names = (name.strip() for value in values or () for name in value.split(","))
    return tuple(filter(None, names))


def _is_spec(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Spec)


def _flags(option: Option, heading: str) -> Iterator[inspect.Parameter]:
    """Typer's parameters for an option. Each is None, or False, unless its flag is given."""

    def parameter(name: str, kind: Any, flags: str, text: str, **more: Any) -> inspect.Parameter:
        flag = typer.Option(
            *flags.split(), help=text, show_default=False, rich_help_panel=heading, **more
        )
        default = inspect.Parameter.empty if option.default is MISSING else None
        annotation = Annotated[kind | None, flag]
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )

    text, default = with_flags(option.help), option.default
    if not option.metavar:
        on = option.flag or ""
        if flags := f"{on}/{option.off}" if on and option.off else on or option.off:
            yield parameter(option.name, bool, flags, text)
        return
    if not option.flag:
        return
    if default not in (MISSING, None, ()) and "Default:" not in text:
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        text += f" Default: {shown}."
    text += " Repeatable." * (option.many and not _splits(option))
    kind = option.types[0] if option.types in ([int], [float]) else str
    yield parameter(
        option.name, list[str] if option.many else kind, option.flag, text, metavar=option.metavar
    )
    if option.off:
        yield parameter(f"no_{option.name}", bool, option.off, f"Do without {option.flag}.")


def _splits(option: Option) -> bool:
    return option.many and "," in option.metavar and "=" not in option.metavar


def _spec_of(spec: type[Spec], values: Mapping[str, Any]) -> Spec:
    """The spec of the flags that were given."""
    given = {}
    for name, option in spec.options().items():
        if (value := values.get(name)) is not None and value != []:
            value = comma_separated(value) if _splits(option) else value
            value = option.parse(option.marked, value) if option.parse else value
            given[name] = value if option.flag else False
        if values.get(f"no_{name}"):
            if name in given:
                raise InputError(f"`{option.off}` contradicts {option.marked}. Leave one out.")
            given[name] = False
    return spec.from_keywords(given)
