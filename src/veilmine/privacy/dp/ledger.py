"""The ledger: a file that holds a data set's total privacy budget and what was spent of it."""

import hashlib
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from veilmine._runtime.atomic import atomic_write
from veilmine._runtime.documents import Fields, ForeignError, Format, Record
from veilmine._runtime.locks import locked
from veilmine.errors import InputError, RefusedError
from veilmine.guarantee.budget import DEFAULT_DELTA, Budget, Cost
from veilmine.guarantee.provenance import Period, Run
from veilmine.io.locations.formats import check_writable
from veilmine.privacy.dp.composition import worst_cost


@dataclass(frozen=True, kw_only=True)
class Charge(Run):
    """A run as a ledger holds it. One from version 1 has no `id`, and its `column` is unknown."""

    time: str


class _Document(Record, frozen=True):
    epsilon: float
    delta: float
    charges: list[Charge]


def _verify_checksum(document: Fields) -> None:
    if document.pop("sha256", None) != _checksum(document):
        raise ValueError("wrong checksum")


_UNKNOWN = {"id": "", "column": None, "period": None}
LEDGER = Format(
    _Document,
    "ledger",
    "veilmine-ledger",
    version=2,
    upgrades={1: lambda old: {**old, "charges": [_UNKNOWN | each for each in old["charges"]]}},
    limit=1 << 26,
    verify=_verify_checksum,
    damaged="The ledger {path} is damaged or was edited, so what was spent is unknown.",
)


@dataclass(frozen=True)
class Balance:
    """A `total`, and the most that any one unit has `spent` of it."""

    total: Budget
    spent: Cost

    @property
    def epsilon_spent(self) -> float:
        """To six digits, at the total's delta."""
        return self.spent.rho and float(f"{self.total.epsilon_of(self.spent.rho):.6g}")

    def allows(self, cost: Cost) -> bool:
        return Cost.total([self.spent, cost]).within(self.total.limit)

    def epsilon_left(self, delta: float) -> float:
        """The largest epsilon, to three digits, that a run at this `delta` can be paid for."""
        if not self.spent.rho and delta == self.total.delta:
            return self.total.epsilon
        rho = self.total.limit.rho - self.spent.rho
        if rho < self.total.limit.rho * 1e-6:
            return 0.0
        epsilon = Budget(1, delta).epsilon_of(rho)
        step = 10.0 ** (math.floor(math.log10(epsilon or 1)) - 2)
        return float(f"{epsilon // step * step:.6g}")

    def delta_for(self, rho: float) -> float:
        """The delta for the thresholds of a run that costs `rho`, so that delta lasts as long."""
        limit = self.total.limit
        left = max(limit.delta - self.spent.delta, 0) / max(limit.rho - self.spent.rho, rho)
        return rho * min(limit.delta / limit.rho, left)


class Ledger:
    """A total privacy budget in a file, which refuses runs that would overspend it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._read()

    def __fspath__(self) -> str:
        return str(self._path)

    def __repr__(self) -> str:
        return f"veilmine.Ledger({str(self._path)!r})"

    @classmethod
    def create(
        cls, path: str | os.PathLike[str], *, epsilon: float, delta: float = DEFAULT_DELTA
    ) -> "Ledger":
        """Start a ledger at `path` with a total `epsilon` and `delta`. No file is ever replaced."""
        total = Budget(epsilon, delta)
        with _locked(path):
            if Path(path).exists():
                raise InputError(f"{path} exists, and a ledger never starts over. Name a new file.")
            _write(path, total.checked(), [])
        return cls(path)

    def describe(self, period: str | None = None) -> dict[str, Any]:
        """The total, the epsilon spent, the most that one more run may ask, and the charges.

        Both epsilons are at the total's delta, for the unit that has paid most; with a `period`,
        `COLUMN=FROM,TO`, the most within it, in the latest run's date order. They add up to more
        than the total, since runs compose better than by adding epsilons. With `needs_schema`, no
        delta is left to find values under noise.
        """
        total, charges = self._read()
        within = None if period is None else Period.parse(period)
        if within and (dated := [each.period for each in charges if each.period]):
            within = replace(within, order=dated[-1].order)
        balance = Balance(total, worst_cost(charges, within))
        left = balance.epsilon_left(total.delta)
        return {
            "epsilon": total.epsilon,
            "delta": total.delta,
            **({} if within is None else {"period": str(within)}),
            "epsilon_spent": balance.epsilon_spent,
            "epsilon_left": left,
            **({"needs_schema": True} if left and not balance.delta_for(total.limit.rho) else {}),
            "charges": msgspec.to_builtins(charges),
        }

    def _read(self) -> tuple[Budget, list[Charge]]:
        create = "Start one with `veilmine ledger create`."
        with LEDGER.explain_errors(self._path, fix="Restore it from a copy.", create=create):
            with self._path.open("rb") as file:
                content = file.read(LEDGER.limit + 1)
            if b"veilmine-ledger" not in content[:100]:
                raise ForeignError
            stored = LEDGER.parse(content)
            return Budget(stored.epsilon, stored.delta), stored.charges


def balance_of(*ledgers: Ledger, period: Period | None = None) -> Balance:
    """The lowest total of some data's ledgers, and what all their runs have spent of it.

    That is for a run on this `period`, or on all rows. A run that charged several counts once.
    """
    totals, runs = [], Counter[Charge]()
    for total, charges in map(Ledger._read, ledgers):
        totals.append(total)
        runs += Counter(each for each in charges if not each.id)
        runs |= Counter(replace(each, time="") for each in charges if each.id)
    lowest = min(totals, key=lambda each: each.limit.rho)
    return Balance(lowest, worst_cost(runs.elements(), period))


def charge(ledger: Ledger, run: Run, *, paid: Charge | None = None, dry: bool = False) -> Charge:
    """Record a run for good, or refuse it. A `dry` charge only checks that there is room.

    It takes the place of the part of the same run that was `paid` before.
    """
    with _locked(ledger):
        total, charges = ledger._read()
        if paid in charges:
            charges.remove(paid)
        _check_unit(ledger, run, charges)
        balance = Balance(total, worst_cost(charges, run.period))
        if not balance.allows(Cost(run.rho, run.threshold_delta)):
            left = balance.epsilon_left(run.delta)
            where = "" if run.period is None else f" for {run.period}"
            raise RefusedError(
                f"The ledger {os.fspath(ledger)} cannot pay for {Budget(run.epsilon, run.delta)} "
                f"out of its total of {total}. "
                + (f"At most `--epsilon {left:g}` is left" if left else "Its budget is spent")
                + f"{where}."
            )
        entry = Charge(**vars(run), time=datetime.now(UTC).isoformat(timespec="seconds"))
        if not dry:
            _write(ledger, total, [*charges, entry])
        return entry


def _check_unit(ledger: Ledger, run: Run, charges: Sequence[Charge]) -> None:
    for earlier in charges:
        if earlier.unit != run.unit or (earlier.id and earlier.protects.key != run.protects.key):
            raise RefusedError(
                f"The ledger {os.fspath(ledger)} protects a {earlier.protects}, and this run "
                f"a {run.protects}; such costs do not add up. Keep to one unit."
            )


@contextmanager
def _locked(path: str | os.PathLike[str]) -> Iterator[None]:
    check_writable(os.fspath(path))
    with locked(path, "ledger"), ExitStack() as stack:
        if _has_hard_links(path):  # Each name has a lock of its own, so lock the file too.
            if sys.platform == "win32":
                raise InputError(f"The ledger {os.fspath(path)} has hard links. Keep one name.")
            import fcntl

            fcntl.flock(stack.enter_context(Path(path).open("r+b")), fcntl.LOCK_EX)
        yield


def _has_hard_links(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_file() and Path(path).stat().st_nlink > 1


def _write(path: str | os.PathLike[str], total: Budget, charges: list[Charge]) -> None:
    document = {
        "format": LEDGER.tag,
        "version": LEDGER.version,
        **asdict(total),
        "charges": msgspec.to_builtins(charges),
    }
    content = json.dumps({**document, "sha256": _checksum(document)}, indent=1).encode() + b"\n"
    if not _has_hard_links(path):
        with atomic_write(os.fspath(path)) as file:
            file.write(content)
        return
    # A new file would leave the other names the old budget. Spaces claim the room first, so that a
    # full disk does no harm.
    old = Path(path).read_bytes()
    for version in (old.ljust(len(content)), content.ljust(len(old))):
        with Path(path).open("r+b") as file:
            file.write(version)
            file.flush()
            os.fsync(file.fileno())


def _checksum(document: dict[str, Any]) -> str:
    """Return the SHA-256 that keeps a changed digit from passing for a different balance."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
