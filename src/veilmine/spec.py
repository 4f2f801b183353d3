"""`Spec`: a group of options, each declared once for flags, keywords, help and requests.

    class RuleOptions(Spec, heading="Rules"):
        top: int | None = option(None, "K", "Only the first K rules.", whole())

A command's spec inherits from the groups that it takes. `takes` makes their options the keywords of
a function, and `cli.command` makes them flags. Modules that declare specs import no heavy package.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields, replace
from difflib import get_close_matches
from functools import partial, wraps
from inspect import Parameter
from types import NoneType, UnionType
from typing import (
    Any,
    ClassVar,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    overload,
)

from veilmine._runtime.blas import one_blas_thread
from veilmine.checks import as_texts, choice, real_number, whole_number
from veilmine.errors import SWITCHES, telling_costs, with_keywords

P = ParamSpec("P")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
R = TypeVar("R")
S = TypeVar("S", bound="Spec")
S_co = TypeVar("S_co", covariant=True)

Check = Callable[[str, Any], Any]
"""From an option's marked flag and a value to that value in one spelling, or an `InputError`."""


@dataclass(frozen=True)
class Option:
    """The declaration of one option."""

    metavar: str
    """What stands for the value in `--help`. A switch has none; "A,B" splits `many` at commas."""
    help: str
    check: Check | None = None
    parse: Check | None = None
    """Turns the command line's text, or list of texts, into what the keyword takes."""
    many: bool = False
    """The flag may be repeated. So may any whose default is a tuple."""
    flag: str | None = None
    """If it is not the option's name; "" for none, and "--output -o" for two spellings."""
    off: str = ""
    """The flag that gives False. A switch that is not off by default has `--no-NAME`."""
    private: bool = False
    """It means nothing without `epsilon`."""
    writes: bool = False
    """It names a file to write. Any other whose `metavar` is "FILE" names an input."""
    kw_only: bool = True
    """If not, a function that `takes` it also takes it by position."""
    # The rest comes from the class that declares it.
    name: str = ""
    default: Any = None
    annotation: Any = Any
    heading: str = ""

    @property
    def marked(self) -> str:
        """The option as a message names it."""
        flags = (self.flag or self.off).split()
        return f"`{flags[0]}`" if flags else self.name

    def differs(self, value: Any) -> bool:
        """Whether a value, which may be a frame, is not the default."""
        return value is not None if self.default is None else value != self.default

    @property
    def types(self) -> list[Any]:
        """The types that the value may have, but for None."""
        several = get_origin(self.annotation) in (Union, UnionType)
        members = get_args(self.annotation) if several else [self.annotation]
        return [each for each in members if each is not NoneType]


def option(default: Any, metavar: str, help: str, check: Check | None = None, **more: Any) -> Any:
    """A field of a `Spec` that users may give; `more` is as in `Option`. Other fields are internal.

    With no `check`, a `Literal` is checked as a choice, and `Sequence[str]` becomes a tuple.
    """
    return field(default=default, metadata={Option: Option(metavar, help, check, **more)})


def required(metavar: str, help: str, check: Check | None = None, **more: Any) -> Any:
    """An `option` that has no default."""
    return option(MISSING, metavar, help, check, **more)


def whole(least: int = 1, most: int = 10**15) -> Check:
    return partial(whole_number, least=least, most=most)


def real(least: float = 0, most: float | None = None, *, above: bool = False) -> Check:
    return partial(real_number, least=least, most=most, above=above)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field, required))
class Spec:
    """A frozen dataclass of options, checked on creation. Subclasses need no decorator.

    A subclass may narrow an option's type or change its default with a plain field.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _declared: ClassVar[Mapping[str, Option]] = {}
    _options: ClassVar[Mapping[str, Option]] = {}
    _heading: ClassVar[str] = "Options"
    _named: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, heading: str = "") -> None:
        """`heading` is that of the class's own options in `--help`; by default, its parent's."""
        # Writing each class its own methods, and a docstring, would slow the start of a command.
        cls.__doc__ = cls.__doc__ or "The options of its groups."
        dataclass(init=False, repr=False, eq=False, match_args=False, kw_only=True)(cls)
        cls._heading = heading or cls._heading
        cls._declared = {
            name: _completed(each, cls._heading)
            for name in inspect.get_annotations(cls)
            if Option in (each := cls.__dataclass_fields__[name]).metadata
        }
        found: dict[str, Option] = {}
        for group in cls.__mro__:
            for name, each in vars(group).get("_declared", {}).items():
                default = cls.__dataclass_fields__[name].default
                same = name in found or default is each.default
                found.setdefault(name, each if same else replace(each, default=default))
        cls._options = found
        SWITCHES.update(name for name, each in cls._declared.items() if not each.metavar)

    def __init__(self, **given: Any) -> None:
        for own in fields(self):
            default = own.default if own.default_factory is MISSING else own.default_factory()
            if (value := given.pop(own.name, default)) is MISSING:
                raise TypeError(f"The keyword {own.name!r} is required.")
            vars(self)[own.name] = value
        if given:
            raise TypeError(f"There is no option {next(iter(given))!r}.")
        self.__post_init__()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values()})"

    def _values(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def __post_init__(self) -> None:
        for name, each in self.options().items():
            value = getattr(self, name)
            unset = value is each.default or (
                value is None and NoneType in get_args(each.annotation)
            )
            if each.check and not unset:
                self._set(**{name: each.check(each.marked, value)})
        for group in reversed(type(self).__mro__):
            if "_check" in vars(group):
                vars(group)["_check"](self)

    def _check(self) -> None:
        """Check options against each other. That of every group runs, so none calls `super`."""

    def _set(self, **values: Any) -> None:
        """For `_check`: keep these values in place of those that were given."""
        vars(self).update(values)

    @classmethod
    def options(cls) -> Mapping[str, Option]:
        """Every option by its keyword: the class's own first, and then those of its groups."""
        return cls._options

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """A spec that remembers which options were named, even if at their defaults."""
        spec = cls(**keywords)
        spec._set(_named=frozenset(keywords))
        return spec

    def keywords(self, *groups: "type[Spec]") -> dict[str, Any]:
        """The options that were named or are not at their defaults; with `groups`, only theirs."""
        return {
            name: getattr(self, name)
            for name, each in self.options().items()
            if (not groups or any(name in group.options() for group in groups))
            and (name in self._named or each.differs(getattr(self, name)))
        }

    def part(self, group: type[S], **changes: Any) -> S:
        """A `group` of the `keywords` that it has fields for, and of the `changes`."""
        shared = {
            key: own for key, own in self.keywords().items() if key in group.__dataclass_fields__
        }
        return group.from_keywords(shared | changes)

    def files(self, *, written: bool = False) -> list[Any]:
        """The values of the options that name inputs, or else the files to be `written`."""
        options = (each for each in self.options().values() if each.writes == written)
        values = (getattr(self, each.name) for each in options if written or each.metavar == "FILE")
        return [value for value in values if value is not None]

    def changed(self, but: Iterable[str] = ()) -> list[Option]:
        """The options that are not at their defaults, for a message about those of no use."""
        options = (each for name, each in self.options().items() if name not in but)
        return [each for each in options if each.differs(getattr(self, each.name))]


def _completed(declared: Field[Any], heading: str) -> Option:
    """The option of a field, with all that follows from its name, type and default."""
    name, default, flag = declared.name, declared.default, declared.name.replace("_", "-")
    own: Option = declared.metadata[Option]
    own = replace(own, name=name, default=default, annotation=declared.type, heading=heading)
    if own.flag is None:
        own = replace(own, flag=f"--{flag}" * (default is not True))
    if not own.metavar and default is not False:
        own = replace(own, off=own.off or f"--no-{flag}")
    if own.check is None and own.annotation == Sequence[str]:
        own = replace(own, check=lambda flag, value: as_texts(value))
    if own.check is None and len(own.types) == 1 and get_origin(own.types[0]) is Literal:
        own = replace(own, check=partial(choice, known=get_args(own.types[0])))
    return replace(own, many=own.many or isinstance(default, tuple))


class _Decorator(Protocol[P, S_co]):
    @overload
    def __call__(self, f: Callable[[S_co], R], /) -> Callable[P, R]: ...
    @overload
    def __call__(self, f: Callable[[A, S_co], R], /) -> Callable[Concatenate[A, P], R]: ...
    @overload
    def __call__(self, f: Callable[[A, B, S_co], R], /) -> Callable[Concatenate[A, B, P], R]: ...
    @overload
    def __call__(
        self, f: Callable[[A, B, C, S_co], R], /
    ) -> Callable[Concatenate[A, B, C, P], R]: ...


def takes(spec: Callable[P, S]) -> _Decorator[P, S]:
    """Give a function the options of `spec` as keywords, and pass them as its last argument.

    `help` and type checkers see each of them. `Args:` must be the docstring's last section, if it
    has one. What it returns learns which files it was made from, if it is `Derived`.
    """
    group: Any = spec

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        own, options = inspect.signature(function), group.options()
        *leading, _ = own.parameters.values()
        added = sorted(map(_parameter, options.values()), key=lambda each: each.kind)
        signature = own.replace(parameters=[*leading, *added])

        @wraps(function)
        def with_options(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords.keys() - signature.parameters.keys():
                called = function.__qualname__.removesuffix(".__init__")
                hint = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, options, 1))
                raise TypeError(f"{called}() got an unexpected keyword argument {name!r}.{hint}")
            given = signature.bind(*arguments, **keywords).arguments
            first = [given.pop(each.name) for each in leading]
            spec = group.from_keywords(given)
            with telling_costs(), one_blas_thread():
                made = function(*first, spec)
            if hasattr(type(made), "_made_from"):
                made._made_from([*first, *spec.files()])
            return made

        doc = inspect.getdoc(function) or ""
        doc += "" if "\nArgs:" in doc else "\n\nArgs:"
        for name, each in options.items():
            text = f"{name}: {with_keywords(each.help)}"
            doc += "\n    " + textwrap.fill(text, 88, subsequent_indent=" " * 8)
        vars(with_options)["__signature__"], with_options.__doc__ = signature, doc
        return with_options

    return decorate


def _parameter(option: Option) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if option.kw_only else Parameter.POSITIONAL_OR_KEYWORD
    default = Parameter.empty if option.default is MISSING else option.default
    return Parameter(option.name, kind, default=default, annotation=option.annotation)
