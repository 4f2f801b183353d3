"""The options of the public functions that belong to no one kind. No heavy package is imported."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from veilmine.checks import choice
from veilmine.density.settings import LearningOptions, ModelOptions
from veilmine.errors import InputError
from veilmine.guarantee.options import (
    PrivacyOptions,
    ReleaseOptions,
    ReleaseRequest,
)
from veilmine.io.options import ClusterOptions, JoiningOptions, ReadOptions, one_or_several
from veilmine.io.output.options import Force
from veilmine.itemsets.kind import RuleSpec
from veilmine.itemsets.request import (
    DEFAULT_WINDOW,
    METHODS,
    DirectionOption,
    Method,
    SearchLimits,
    SignificantOption,
    check_support,
)
from veilmine.spec import option, whole

if TYPE_CHECKING:
    from veilmine.density.model import Model


class LearnSpec(
    ReleaseRequest,
    PrivacyOptions,
    ModelOptions,
    JoiningOptions,
    ClusterOptions,
    Force,
    heading="Learning",
):
    update: "Model | str | os.PathLike[str] | None" = option(
        None, "MODEL", "Go on from this model, with its settings."
    )
    checkpoint: str | os.PathLike[str] | None = option(
        None,
        "FILE",
        "Save the model here while rows arrive, and at their end.",
        flag="",
        writes=True,
    )
    checkpoint_seconds: float = option(
        60,
        "SECONDS",
        "Save about this often while reading. Default: the command does so every 5 for standard "
        "input, and never for files or at 0.",
        flag="--checkpoint",
    )

    def _check(self) -> None:
        self.require_epsilon("person")


class SchemaSpec(PrivacyOptions, ReadOptions, ClusterOptions):
    def _check(self) -> None:
        self.require_epsilon("scheduler")


class ReportSpec(RuleSpec, Force, heading="Output"):
    name: str | None = option(
        None, "TEXT", "What the title calls the data. Default: the file's name."
    )


class ConfirmSpec(SignificantOption, DirectionOption, PrivacyOptions, ReadOptions, ClusterOptions):
    time: str | Sequence[str] | None = option(
        None,
        "COL[,COL]",
        "For sequences: the times. Default: as they were found.",
        one_or_several,
        many=True,
    )
    within: float | str | timedelta | None = option(
        None,
        "DURATION|NUMBER",
        "For written sequences: the longest time between steps.",
        lambda _, gap: gap,
    )


def _each(check: Callable[[str, Any], Any], flag: str, given: Any) -> tuple[Any, ...]:
    """One value or several, each checked."""
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(check(flag, each) for each in (given if many else [given]))


def _numbers(kind: type, flag: str, texts: Sequence[str]) -> list[Any]:
    try:
        return [kind(text) for text in texts]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(
            f"{flag} takes {wanted} with commas between, not {','.join(texts)!r}."
        ) from None


class EvaluateSpec(SearchLimits, ReleaseOptions, ReadOptions, LearningOptions):
    min_support: float | Iterable[float] | None = option(
        None,
        "S,S",
        "One or several. Default: three that suit the data.",
        partial(_each, check_support),
        parse=partial(_numbers, float),
        many=True,
    )
    methods: Method | Sequence[Method] = option(
        METHODS,
        "A,B",
        "The methods to score.",
        partial(_each, partial(choice, known=get_args(Method))),
        flag="--method",
    )
    windows: int | Sequence[int] = option(
        (DEFAULT_WINDOW,),
        "ROWS,ROWS",
        "Moment runs once for each.",
        partial(_each, whole()),
        parse=partial(_numbers, int),
        flag="--window",
    )
    slides: int | None = option(
        None,
        "N",
        "Moment starts this many rows before its last window instead of at the first row. Its "
        "result is the same, and its time no longer that of the whole stream.",
        whole(0),
        flag="",
    )

    def _check(self) -> None:
        self.require_epsilon("person", "target")
        chosen = {each.name for each in self.changed()} & {"methods", "windows", "slides", "draws"}
        if self.epsilon is not None and chosen:
            raise InputError(
                "With `--epsilon` one release is scored. Leave out `--method`, `--window` and "
                "`--draws`."
            )
