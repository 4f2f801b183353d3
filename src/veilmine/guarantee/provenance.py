"""What a guarantee rests on: private runs, each with its unit, its cost and any period."""

import secrets
from dataclasses import dataclass
from datetime import datetime, time
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from veilmine.errors import InputError

Amount = Annotated[float, Meta(ge=0, le=1e300)]
Chance = Annotated[float, Meta(ge=0, lt=1)]
UnitName = Annotated[str, Meta(pattern=r"^(row|basket|person|window|series)\Z")]


class Unit(NamedTuple):
    """Who is protected: a row, basket, person, window or series, and any column that names it."""

    name: UnitName
    column: str | None = None

    def __str__(self) -> str:
        return self.name if self.column is None else f"{self.name} (by {self.column})"

    @property
    def key(self) -> "Unit":
        """The unit as it is compared: a column is the same in any letter case."""
        return Unit(self.name, self.column and self.column.strip().casefold())


@dataclass(frozen=True)
class Period:
    """A public range of a date column, which includes its `start` and not its `end`."""

    column: str
    start: Annotated[datetime, Meta(tz=False)]
    end: Annotated[datetime, Meta(tz=False)]
    order: Literal["dmy", "mdy"] | None = None
    """How its run read 01/02/2024. In another order the same row can lie in another period."""

    def __post_init__(self) -> None:
        if not self.start < self.end:
            raise ValueError("a period must end after it starts")

    def __str__(self) -> str:
        start, end = (
            (each.date() if each.time() == time() else each).isoformat()
            for each in (self.start, self.end)
        )
        return f"{self.column}={start},{end}"

    @classmethod
    def parse(cls, text: "str | Period") -> "Period":
        """The period that is written `COLUMN=FROM,TO`, in ISO years, months, dates or times."""
        column, _, ends = str(text).rpartition("=")
        try:
            start, end = (_moment(each.strip()) for each in ends.split(","))
            if column.strip() and start.tzinfo is end.tzinfo is None:
                return cls(column.strip(), start, end)
        except ValueError:
            pass
        raise InputError(
            "`--period` takes a date column, its first day and the day after its last, with no "
            f"time zone, such as 'admitted=2024-01-01,2024-02-01', not {text!r}."
        )


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))


@dataclass(frozen=True, kw_only=True)
class Run:
    """One private run: `rho`-zCDP for its unit, except with probability `threshold_delta`.

    `epsilon` and `delta` are what that comes to by itself. Runs with one `id` are the same run.
    """

    id: str
    purpose: str
    unit: UnitName
    column: str | None = None
    period: Period | None = None
    epsilon: Amount
    delta: Chance
    rho: Amount
    threshold_delta: Chance

    @property
    def protects(self) -> Unit:
        return Unit(self.unit, self.column)


def new_run_id() -> str:
    return secrets.token_hex(8)
