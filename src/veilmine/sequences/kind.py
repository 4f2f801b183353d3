"""The options and the `Kind` of sequences. Importing this module loads no heavy package."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from veilmine.checks import as_texts, real_number
from veilmine.errors import InputError
from veilmine.guarantee.options import LedgerOptions, PeriodOption
from veilmine.io.options import (
    ClusterOptions,
    DateOrder,
    FileOptions,
    HierarchyOptions,
    SchemaOption,
    one_or_several,
)
from veilmine.io.output.options import Output
from veilmine.io.times.durations import parse_duration, spell_duration
from veilmine.itemsets.request import check_support
from veilmine.kinds import Kind
from veilmine.spec import Spec, option, whole

DEFAULT_TOP = 100
PRIVATE_STEPS, MAX_PRIVATE_STEPS = 3, 8
_TESTED_FOR_ONE = 10


def _gap(flag: str, given: Any) -> float | str:
    if type(given).__name__ == "timedelta64":  # NumPy's, which would pass for a number.
        given = given.astype("m8[us]").item()
    if isinstance(given, timedelta) and given >= timedelta(microseconds=1):
        return spell_duration(given // timedelta(microseconds=1))
    if isinstance(given, str):
        if length := parse_duration(given):
            return spell_duration(length)
        try:
            given = float(given)
        except ValueError:
            raise InputError(
                f"{flag} must be a duration, such as 6h or 30d, or a number, not {given!r}."
            ) from None
    return real_number(flag, given, above=True)


class EventColumns(Spec, heading="Events"):
    """Which columns hold the log. An SPMF file or a list of sequences has none."""

    person: str | None = option(None, "COL", "Whose event it is. `--epsilon` hides whole persons.")
    time: str | Sequence[str] | None = option(
        None,
        "COL[,COL]",
        "When it was: dates, plain numbers, or DATE,TIME.",
        one_or_several,
        many=True,
    )
    item: str | None = option(None, "COL", "The event.")

    def _check(self) -> None:
        if len(as_texts(self.time)) > 2:
            raise InputError("`--time` takes one column, or two as DATE,TIME.")


class SequenceSearch(EventColumns, HierarchyOptions, SchemaOption, PeriodOption, heading="Search"):
    """Which sequences to find, on one machine or across sites."""

    within: float | str | timedelta | None = option(
        None, "DURATION|NUMBER", "The longest time from one step to the next.", _gap
    )
    min_support: float | None = option(
        None, "S", "The least share of the people, such as 0.05.", check_support
    )
    min_count: int | None = option(None, "N", "The same threshold as a number of people.", whole())
    top: int | None = option(
        None,
        "K",
        f"Only the K commonest. Default: {DEFAULT_TOP} if there is no threshold.",
        whole(),
    )
    max_len: int | None = option(
        None, "N", f"At most N steps. Default: any, or {PRIVATE_STEPS} under noise.", whole(2)
    )
    with_items: Sequence[str] = option((), "EVENT", "Require this event.", flag="--with")
    significant: bool = option(False, "", "Only sequences that are commoner than their reverse.")

    def _check(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise InputError("`--min-support` and `--min-count` say the same thing. Give one.")
        if getattr(self, "epsilon", None) and (self.max_len or 0) > MAX_PRIVATE_STEPS:
            raise InputError(f"With `--epsilon`, `--max-len` is at most {MAX_PRIVATE_STEPS}.")

    @property
    def most(self) -> int | None:
        """How many sequences to list."""
        unasked = self.min_support is None and self.min_count is None
        return self.top or (DEFAULT_TOP if unasked else None)

    @property
    def searched(self) -> int | None:
        """Among how many of the commonest to look, since a test may leave some out."""
        if self.most is None or not self.significant:
            return self.most
        return None if self.min_support or self.min_count else _TESTED_FOR_ONE * self.most

    def least(self, people: float) -> int:
        """The fewest of so many people who must hold a sequence."""
        return self.min_count or max(math.ceil((self.min_support or 0) * people * (1 - 1e-12)), 1)


class EventReading(EventColumns, HierarchyOptions, SchemaOption, DateOrder, FileOptions):
    """Every option for reading a log."""

    def _check(self) -> None:
        if self.columns or self.drop:
            raise InputError(
                "Only `--person`, `--time` and `--item` are read. Leave out `--columns` and "
                "`--drop`."
            )


class SequenceSpec(SequenceSearch, LedgerOptions, EventReading, ClusterOptions):
    def _check(self) -> None:
        if self.scheduler is not None and self.epsilon is None:
            raise InputError("Sequences are counted on Dask only with `--epsilon`.")


class SequenceOutput(Output):
    extra_formats = ("spmf", "html")


KIND = Kind(
    name="sequences",
    summary="Find what follows what in a log of persons, times and events.",
    example="""
        veilmine sequences events.csv --person patient --time time --item event --within 2d
        veilmine sequences sales.csv --person card --time day --item product --epsilon 1 --top 50
        veilmine sequences sequences.spmf --min-support 0.1 --max-len 3
    """,
    common="person time item within min_support top max_len epsilon output",
    spec=SequenceSpec,
    output=SequenceOutput,
    data="events",
    find="veilmine.sequences.finding:find_sequences",
    result="veilmine.sequences.results:Sequences",
    page="veilmine.sequences.page:sequence_page",
    pooled="veilmine.sequences.pooled:pooled_sequences",
    search=SequenceSearch,
    confirm="veilmine.sequences.finding:confirm_sequences",
)
