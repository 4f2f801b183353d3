"""Itemsets and rules from their saved document, which holds their figures and no rows."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.documents import Fields
from veilmine.data.items import is_comparison
from veilmine.density.uncertainty.accuracy import UNRECORDED
from veilmine.guarantee.privacy import Privacy
from veilmine.io.output.saved import Count, Share
from veilmine.itemsets.request import EXACT_METHODS, Direction, RuleRequest
from veilmine.itemsets.results.patterns import Itemset, Itemsets, Rule, Rules
from veilmine.itemsets.results.result import MinedResult, Origin
from veilmine.itemsets.results.subset_counts import SubsetCounts
from veilmine.itemsets.sets import PAD, pad_itemsets, stack, tidy

_TOTAL = 1 << 50
_Item = Annotated[str, msgspec.Meta(min_length=1)]
_Items = Annotated[list[_Item], msgspec.Meta(min_length=1, max_length=100)]
_Ratio = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
_SIDES = ("items", "antecedents", "consequents")
_CELLS: dict[str, Any] = {"significant": bool, "altered": bool, "class": str}
_CELLS |= dict.fromkeys(_SIDES, _Items) | {"reversed_by": list[str]}
_FIGURES = {"support": Share, "confidence": Share, "lift": _Ratio, "risk": _Ratio}


class _Weighted(msgspec.Struct):
    column: str
    effective_rows: _Ratio


class Facts(msgspec.Struct):
    """What a document says of all its patterns."""

    rows: Count = 0
    method: str = "ison"
    min_support: _Ratio = 0.0
    given: list[_Item | _Items] = []
    weighted: _Weighted | None = None
    sites: list[str] = []
    target: str | None = None
    person: str | None = None
    people: Count = 0
    empty_outcomes: Count = 0
    adjusted_for: list[str] = []
    direction: Direction | None = None


class Saved(MinedResult[Any]):
    """What saved itemsets and rules have in common: every column is as the document has it."""

    facts: Facts
    _document: Fields
    _saved: Mapping[str, NDArray[Any]]

    def _read(self, fields: Fields, needed: tuple[str, ...]) -> Origin:
        self._document = {key: value for key, value in fields.items() if key != self.kind}
        self.facts = facts = msgspec.convert(self._document, Facts)
        names, self._saved = _columns(fields[self.kind], needed)
        return Origin.of_names(
            names,
            baskets=not all(map(is_comparison, names)),
            method=facts.method if facts.method in (*EXACT_METHODS, "poet") else "ison",
            given=facts.given,
            target=facts.target,
            size=facts.rows,
            total=_TOTAL,
            min_support=facts.min_support,
            privacy=Privacy.of(fields["guarantee"]),
            people=None if facts.person is None else (facts.person, facts.people),
            empty_outcomes=facts.empty_outcomes,
        )

    def _fields(self) -> Fields:
        return {**self._document, self.kind: self._plain_rows()}

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {name: column[part] for name, column in self._saved.items()}

    def _estimates(self, part: slice) -> dict[str, NDArray[Any]]:
        return {name: own for name, own in self._columns(part).items() if not _is_interval(name)}

    def _intervals(self, part: slice) -> dict[str, NDArray[Any]]:
        return {name: own for name, own in self._columns(part).items() if _is_interval(name)}

    @property
    def _shows_intervals(self) -> bool:
        return "support_low" in self._saved

    def _given(self) -> list[str | list[str]]:
        return self.facts.given

    def _export(self) -> Any:
        return super()._export()._replace(method=self.facts.method)

    def _heading(self) -> str:
        given = ", ".join(
            own if isinstance(own, str) else " or ".join(own) for own in self._given()
        )
        weighted = f", weighted by {own.column}" if (own := self.facts.weighted) else ""
        lines = [
            f"{len(self):,} saved {self.kind.removesuffix('s' * (len(self) == 1))}, from "
            f"{self.rows:,} rows{f' with {given}' * bool(given)}{weighted}.",
            *self._row_notes(),
            self.privacy.summary if self.privacy else "",
            "In brackets: 95% intervals for the population." * self._shows_intervals,
            *(note for note in self._notes() if note != UNRECORDED),
        ]
        return "\n".join(filter(None, lines))


class SavedItemsets(Saved, Itemsets):
    """Itemsets that were read from their JSON."""

    def __init__(self, fields: Fields) -> None:
        origin, saved = self._read(fields, ("items", "support")), self._saved
        plain = ("items", "support", "count")
        scores = {key: own for key, own in self._estimates(slice(None)).items() if key not in plain}
        super().__init__(
            origin, saved["items"], _counts(saved["support"]), scores, SubsetCounts({})
        )

    def _frame_columns(self) -> dict[str, NDArray[Any]]:
        return {**super()._frame_columns(), "support": self._saved["support"]}

    def _records(self, part: slice) -> list[Itemset]:
        items, supports = self._names(self._sets[part]), self._saved["support"][part].tolist()
        return list(map(Itemset, map(tuple, items), supports))


class SavedRules(Saved, Rules):
    """Rules that were read from their JSON."""

    def __init__(self, fields: Fields) -> None:
        origin, saved = self._read(fields, Rule._fields), self._saved
        left, right = saved["antecedents"], saved["consequents"]
        whole = tidy(np.hstack([left, right]))
        if ((whole[:, 1:] == whole[:, :-1]) & (whole[:, 1:] != PAD)).any():
            raise ValueError("a rule has an item on both sides")
        with np.errstate(all="ignore"):
            shares = [
                saved["support"],
                saved.get("antecedent support", saved["support"] / saved["confidence"]),
                saved.get("consequent support", saved["confidence"] / saved["lift"]),
            ]
        if "conviction" in saved:  # JSON has no infinity.
            saved["conviction"][saved["confidence"] == 1] = np.inf
        if "risk_ratio" in saved:
            infinite = np.isnan(saved["risk_ratio"]) & (saved.get("risk_ratio_low", 0) > 0)
            for name in {"risk_ratio", "risk_ratio_high"} & saved.keys():
                saved[name][infinite] = np.inf
        places = np.arange(3 * len(whole)).reshape(3, -1).T
        sets, counts = stack([whole, left, right]), _counts(np.concatenate(shares))
        super().__init__(
            origin,
            sets,
            counts,
            places,
            RuleRequest(
                min_confidence=0, adjust=self.facts.adjusted_for, direction=self.facts.direction
            ),
        )
        self._further = {key: saved[key] for key in saved if key.startswith(("risk_", "reversed_"))}

    def _measures(self, part: slice) -> dict[str, Floats]:
        return {name: own for name, own in self._estimates(part).items() if own.dtype.kind == "f"}


def restore_patterns(fields: Fields) -> SavedItemsets | SavedRules:
    """The itemsets or rules of a document's fields."""
    if fields["kind"] not in ("itemsets", "rules"):
        raise ValueError(f"it holds {fields['kind'][:20]!r}, and this needs itemsets or rules")
    return SavedRules(fields) if fields["kind"] == "rules" else SavedItemsets(fields)


def _columns(listed: Any, needed: tuple[str, ...]) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The items in order, and the columns of a list of patterns, in which itemsets are numbers."""
    rows = msgspec.convert(listed, list[dict[str, Any]])
    cells: dict[str, list[Any]] = {}
    for name in dict.fromkeys([*(rows[0] if rows else ()), *needed]):
        figure: Any = _FIGURES.get(name.partition("_")[0], int | float)
        kind = _CELLS.get(name, figure | None)
        try:
            cells[name] = msgspec.convert([row[name] for row in rows], list[kind])  # type: ignore[valid-type]
        except msgspec.ValidationError as error:
            raise ValueError(f"a pattern's {name[:40]!r} is not valid: {error}") from None
    names = sorted({item for side in _SIDES for items in cells.get(side, ()) for item in items})
    numbers = {item: number for number, item in enumerate(names)}

    def array(name: str, values: list[Any]) -> NDArray[Any]:
        if name in _SIDES:
            flat = np.array([numbers[item] for items in values for item in set(items)], np.int32)
            return tidy(pad_itemsets(flat, np.array([len(set(own)) for own in values], np.int64)))
        if name in ("class", "reversed_by"):
            return np.fromiter(values, object, len(values))
        kinds = set(map(type, values))
        return np.array(values, kinds.pop() if kinds in ({bool}, {int}) else float)

    return names, {name: array(name, values) for name, values in cells.items()}


def _is_interval(name: str) -> bool:
    return name.endswith(("_low", "_high")) or name in ("significant", "altered")


def _counts(shares: Floats) -> Ints:
    return np.asarray(np.rint(np.nan_to_num(shares).clip(0, 1) * _TOTAL), np.int64)
