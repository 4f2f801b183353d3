"""The results of `confirm`: itemsets and rules as measured, beside their earlier figures."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints
from veilmine.io.cells import text_array
from veilmine.itemsets.confirmation.measurement import FAMILY_ERROR_RATE, Measurement
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.request import RuleRequest
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.results.result import MinedResult, Origin

METHOD = "confirm"
_FINE = 1 << 50

_EXACT = (
    "If these very rows proposed the patterns, this does not allow for the search: confirm on "
    "other rows."
)
_NOISY = (
    "On the rows of the release that proposed them, this removes that release's error, but not "
    "luck in those rows that the search picked up."
)


class _Confirmed(MinedResult[Any]):
    """What confirmed itemsets and rules have in common. `_kept` are their places in the list."""

    _patterns: PatternList
    _measurement: Measurement
    _kept: Ints
    extra: Mapping[str, Any] = MappingProxyType({})
    """Further JSON keys: those of a run across sites."""

    def _fields(self) -> dict[str, Any]:
        return {**super()._fields(), "method": METHOD, **self.extra}

    def _export(self) -> Any:
        return super()._export()._replace(method=METHOD)

    def _given(self) -> list[str | list[str]]:
        return [texts[0] if len(texts) == 1 else list(texts) for texts in self._patterns.given]

    def _bounds(self, part: slice) -> dict[str, NDArray[Any]]:
        bounds = {}
        for name in self._patterns.earlier:
            figures = self._measurement.figures(name, self._kept[part])
            bounds[f"{name}_low"], bounds[f"{name}_high"] = getattr(figures, name)()
        return bounds

    def _heading(self) -> str:
        measured, count = self._measurement, len(self._patterns)
        how = "counted in" if measured.noise is None else "counted with noise in about"
        given = ", ".join(" or ".join(texts) for texts in self._patterns.given)
        sites = f" at {', '.join(self.extra['sites'])}" if self.extra else ""
        lines = [
            f"{count:,} {'listed' if self._patterns.written else 'saved'} "
            f"{self.kind.removesuffix('s' * (count == 1))}, {how} {self.rows:,} "
            f"row{'s' * (self.rows != 1)}{sites}{f' with {given}' * bool(given)}.{self._verdict()}",
            *self._row_notes(),
            *([self.privacy.summary] if self.privacy else []),
            f"In brackets: 95% intervals for the population, allowing for {measured.covers}.",
            _NOISY if self.privacy and self._patterns.private else _EXACT,
        ]
        return "\n".join(lines) if count else f"The result lists no {self.kind} to count."

    def _verdict(self) -> str:
        return ""

    def _beside_earlier(self, table: pa.Table, part: slice, name: str, decimals: int) -> pa.Table:
        if self._patterns.written:
            return table
        earlier = self._patterns.earlier[name][self._kept[part]].tolist()
        cells = text_array([f"{value:.{decimals}f}" for value in earlier])
        return table.add_column(table.column_names.index(name), f"earlier {name}", cells)


class ConfirmedItemsets(_Confirmed, Itemsets):
    """Saved itemsets, counted afresh."""

    def __init__(self, patterns: PatternList, measured: Measurement) -> None:
        super().__init__(
            _origin(patterns, measured), patterns.sets, measured.counts[:, 0], {}, None
        )
        self._patterns, self._measurement = patterns, measured
        self._kept = np.arange(len(patterns))

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        return self._bounds(part)

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        return self._beside_earlier(super()._readable(part), part, "support", 4)


class ConfirmedRules(_Confirmed, Rules):
    """Saved rules, counted afresh; all of them, or those that stand."""

    def __init__(
        self, patterns: PatternList, measured: Measurement, *, only_standing: bool
    ) -> None:
        standing, origin = measured.standing(patterns.direction), _origin(patterns, measured)
        kept = np.flatnonzero(standing | (not only_standing))
        counts, bases = measured.counts[:, :3], np.maximum(measured.counts[:, 3:], 1)
        if len(bases) and np.ptp(bases) == 0 and not measured.weighted:
            known = int(bases[0, 0])
            least = 0 if measured.noise is None else 5 * np.sqrt(measured.noise[0, -1, -1])
            empty = origin.total - known if origin.total - known > least else 0
            origin = replace(origin, size=known, total=known, empty_outcomes=empty)
        elif (bases != origin.total).any():  # Each rule's figures are shares of its own base.
            origin, counts = replace(origin, total=_FINE), np.rint(counts / bases * _FINE)
        rules = np.arange(counts.size).reshape(-1, 3)[kept]
        arrays = patterns.sets, counts.ravel().astype(np.int64), rules
        wanted = RuleRequest(min_confidence=0, direction=patterns.direction)
        super().__init__(origin, *arrays, wanted, standing[kept])
        self._patterns, self._measurement, self._kept = patterns, measured, kept
        self._standing = standing

    def _measures(self, part: slice) -> dict[str, Floats]:
        with np.errstate(all="ignore"):  # Here a side may be held by no row.
            return super()._measures(part)

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        bounds, measures = self._bounds(part), self._measures(part)
        for name, values in bounds.items():
            values[np.isnan(measures[name.partition("_")[0]])] = np.nan
        return {**bounds, "significant": self._standing[self._kept[part]]}

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        return self._beside_earlier(super()._readable(part), part, "lift", 2)

    def _verdict(self) -> str:
        count, side = int(self._standing.sum()), self._wanted.side
        return (
            f" {count:,} stand{'s' * (count == 1)}: lift {side} 1 beyond chance (Holm at "
            f"{FAMILY_ERROR_RATE:.0%} over the list)."
        )


def _origin(patterns: PatternList, measured: Measurement) -> Origin:
    return Origin.of_names(
        patterns.names,
        baskets=measured.baskets,
        method="apriori" if measured.noise is None else "ison",
        given=patterns.given,
        target=patterns.target,
        size=measured.total,
        total=max(measured.total, 1),
        min_support=patterns.min_support,
        privacy=measured.privacy,
        weighted=measured.weighted,
    )
