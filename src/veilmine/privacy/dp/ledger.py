"""The ledger: a file that holds a data set's total privacy budget and what was spent of it."""

import hashlib
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from veilmine._runtime.atomic import atomic_write
from veilmine._runtime.documents import Fields, ForeignError, Format, Record
from veilmine._runtime.locks import locked
from veilmine.errors import InputError, RefusedError
from veilmine.io.locations.formats import check_writable
from veilmine.privacy.dp.budget import Budget, Cost


class Charge(Record, frozen=True):
    """One run: what it asked for, and what that costs in zCDP."""

    time: str
    purpose: str
    unit: str
    epsilon: float
    delta: float
    rho: Annotated[float, msgspec.Meta(ge=0)]
    threshold_delta: Annotated[float, msgspec.Meta(ge=0)]

    @property
    def cost(self) -> Cost:
        return Cost(self.rho, self.threshold_delta)


class _Document(Record, frozen=True):
    epsilon: float
    delta: float
    charges: list[Charge]


def _verify_checksum(document: Fields) -> None:
    if document.pop("sha256", None) != _checksum(document):
        raise ValueError("wrong checksum")


LEDGER = Format(
    _Document,
    "ledger",
    "veilmine-ledger",
    version=1,
    limit=1 << 26,
    verify=_verify_checksum,
    damaged="The ledger {path} is damaged or was edited, so what was spent is unknown.",
)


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
    def create(cls, path: str | os.PathLike[str], *, epsilon: float, delta: float) -> "Ledger":
        """Start a ledger at `path` with a total `epsilon` and `delta`. No file is ever replaced."""
        total = Budget(epsilon, delta)
        with _locked(path):
            if Path(path).exists():
                raise InputError(f"{path} exists, and a ledger never starts over. Name a new file.")
            _write(path, total, [])
        return cls(path)

    def describe(self) -> dict[str, Any]:
        """The total, the epsilon spent, the most that one more run may ask, and the charges.

        Both epsilons are at the total's delta. They add up to more than the total, since runs
        compose better than by adding epsilons.
        """
        total, charges = self._read()
        spent = Cost.total(charge.cost for charge in charges)
        return {
            "epsilon": total.epsilon,
            "delta": total.delta,
            "epsilon_spent": _rounded(total.epsilon_of(spent.rho)),
            "epsilon_left": epsilon_left(total, spent, total),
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


def charge(
    ledger: Ledger, asked: Budget, cost: Cost, *, purpose: str, unit: str, dry: bool = False
) -> None:
    """Record a run for good, or refuse it. A `dry` charge only checks that there is room."""
    with _locked(ledger):
        total, charges = ledger._read()
        if charges and charges[0].unit != unit:
            raise RefusedError(
                f"The ledger {os.fspath(ledger)} protects a {charges[0].unit}, and this run "
                f"a {unit}; such costs do not add up. Keep to one unit."
            )
        spent = Cost.total(each.cost for each in charges)
        if not Cost.total([spent, cost]).within(total.limit):
            raise RefusedError(
                f"The ledger {os.fspath(ledger)} cannot pay for {asked} out of its total of "
                f"{total}. {_way_out(total, spent, asked, cost)}"
            )
        if not dry:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            charges.append(
                Charge(now, purpose, unit, asked.epsilon, asked.delta, cost.rho, cost.delta)
            )
            _write(ledger, total, charges)


def _way_out(total: Budget, spent: Cost, asked: Budget, cost: Cost) -> str:
    left = epsilon_left(total, spent, asked)
    if left and not Cost(delta=spent.delta + cost.delta).within(total.limit):
        delta = total.delta * (1 - spent.delta / total.limit.delta)
        return f"This run uses up delta too, of which {max(delta, 0):.2g} is left."
    return f"At most `--epsilon {left:g}` is left." if left else "Its budget is spent."


def epsilon_left(total: Budget, spent: Cost, asked: Budget) -> float:
    """The largest epsilon, to three digits, that a run at the delta of `asked` can be paid for."""
    rho = total.limit.rho - spent.rho
    if rho < total.limit.rho * 1e-6:
        return 0.0
    if not spent.rho and asked.delta == total.delta:
        return total.epsilon
    epsilon = asked.epsilon_of(rho)
    step = 10.0 ** (math.floor(math.log10(epsilon or 1)) - 2)
    return _rounded(epsilon // step * step)


def _rounded(epsilon: float) -> float:
    return float(f"{epsilon:.6g}")


@contextmanager
def _locked(path: str | os.PathLike[str]) -> Iterator[None]:
    check_writable(os.fspath(path))
    with locked(path, "ledger"):
        yield


def _write(path: str | os.PathLike[str], total: Budget, charges: list[Charge]) -> None:
    document = {
        "format": LEDGER.tag,
        "version": LEDGER.version,
        **asdict(total),
        "charges": msgspec.to_builtins(charges),
    }
    text = json.dumps({**document, "sha256": _checksum(document)}, indent=1)
    with atomic_write(os.fspath(path)) as file:
        file.write(f"{text}\n".encode())


def _checksum(document: dict[str, Any]) -> str:
    """Return the SHA-256 that keeps a changed digit from passing for a different balance."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
