"""Turning a function into a command that takes shared groups of options."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import typer

F = TypeVar("F", bound=Callable[..., None])


def command(app: typer.Typer, *, example: str, name: str | None = None) -> Callable[[F], F]:
    """Add the decorated function to `app`, with `example` (one command a line) in its help.

    A parameter annotated with a dataclass stands for all of its fields, each an option, and
    receives an instance; groups may nest. `{group.x}` in a field's help is that class attribute.
    """

    def add(function: F) -> F:
        def invoke(**values: Any) -> None:
            _call(function, values)

        parameters = list(_flat_parameters(function))
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        description = inspect.getdoc(function) or ""
        app.command(
            name or function.__name__.strip("_").replace("_", "-"),
            help=description,
            short_help=description.partition("\n\n")[0],
            epilog=_epilog(example),
        )(invoke)
        return function

    return add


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


def comma_separated(values: list[str] | str | None) -> tuple[str, ...]:
    """The names in an option that takes `a,b` and may be repeated."""
    given = [values] if isinstance(values, str) else values or []
    return tuple(name.strip() for value in given for name in value.split(",") if name.strip())


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _flat_parameters(target: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    hints = get_type_hints(target, include_extras=True)
    for name, parameter in inspect.signature(target).parameters.items():
        if _is_group(hints[name]):
            yield from _flat_parameters(hints[name])
        else:
            annotation = _with_help_filled(hints[name], target)
            yield parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)


def _with_help_filled(hint: Any, group: object) -> Any:
    if get_origin(hint) is not Annotated:
        return hint
    kind, option = get_args(hint)[:2]
    if "{group." not in (getattr(option, "help", None) or ""):
        return hint
    option = copy.copy(option)
    option.help = option.help.format(group=group)
    return Annotated[kind, option]


def _call(target: Callable[..., Any], values: dict[str, Any]) -> Any:
    hints = get_type_hints(target)
    return target(
        **{
            name: _call(hints[name], values) if _is_group(hints[name]) else values[name]
            for name in inspect.signature(target).parameters
        }
    )
