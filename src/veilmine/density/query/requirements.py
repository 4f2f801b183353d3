"""`Requirement`: a comparison of two columns, or of one with a constant, that sampled rows meet."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags
from veilmine.data.domain import Column, Domain
from veilmine.data.values import numbers_in
from veilmine.errors import InputError
from veilmine.io.cells import as_dictionary, by_row, text_array
from veilmine.io.labels import label_key
from veilmine.io.names import find_name, match_name
from veilmine.io.readers.objects import texts_of
from veilmine.io.times.scales import Scale, scale_of_bound

_SIGNS = {"<=": operator.le, ">=": operator.ge, "!=": operator.ne, "==": operator.eq}
_SIGNS |= {"<": operator.lt, ">": operator.gt, "=": operator.eq}


@dataclass(frozen=True)
class Requirement:
    """Each side is a column or a constant. An empty cell meets no comparison."""

    text: str
    sides: tuple[Column | str, Column | str]
    sign: str
    scale: Scale | None
    numeric: bool

    @classmethod
    def parse(cls, text: str, domain: Domain) -> "Requirement":
        if domain.baskets:
            raise InputError(
                "`--require` compares the columns of a table. For items, use `--given`."
            )
        signs = re.finditer("|".join(_SIGNS), text)
        cuts = [(text[: at.start()].strip(), at[0], text[at.end() :].strip()) for at in signs]
        if not (cuts := [cut for cut in cuts if all(cut)]):
            raise InputError(
                f"Write `--require` as a comparison, such as 'left>=admitted' or 'age<90', not "
                f"{text!r}."
            )

        def side(written: str) -> Column | str:
            known = find_name(written, domain.names) is not None
            return domain.columns[domain.index(written)] if known else written

        # A name or a label may hold a sign itself.
        left, sign, right = max(cuts, key=lambda cut: sum(side(s) != s for s in cut[::2]))
        sides = side(left), side(right)
        if sides == (left, right):
            match_name(left, domain.names, option="`--require`")
        kinds = [_kind_of(each) for each in sides]
        if kinds[0] == kinds[1] != "labels":
            scales = (each.scale if isinstance(each, Column) else None for each in sides)
            scale = next(filter(None, scales), None) or _SCALES.get(kinds[0])
            return cls(text, sides, sign, scale, numeric=True)
        if _SIGNS[sign] not in (operator.eq, operator.ne):
            raise InputError(
                f"`--require {text!r}` compares {kinds[0]} with {kinds[1]}, which have no order. "
                f"Check the spelling: the columns are {', '.join(domain.names[:20])}."
            )
        return cls(text, sides, sign, None, numeric=False)

    def met(self, rows: pa.RecordBatch) -> Flags:
        """Which rows meet it."""
        left, right = (self._values(each, rows) for each in self.sides)
        known = (left == left) & (right == right)  # NaN stands for no value.
        met: Flags = known & _SIGNS[self.sign](left, right)
        return met

    def _values(self, side: Column | str, rows: pa.RecordBatch) -> NDArray[Any]:
        cells = as_dictionary(rows[side.name] if isinstance(side, Column) else text_array([side]))
        if self.numeric:
            return by_row(cells, numbers_in(cells.dictionary, self.scale), math.nan)
        keys = [*map(label_key, texts_of(cells.dictionary).to_pylist()), math.nan]
        return np.array(keys, object).take(by_row(cells, np.arange(len(keys) - 1), -1))


_SCALES = {"dates": Scale("datetime"), "times": Scale("time"), "durations": Scale("duration")}


def _kind_of(side: Column | str) -> str:
    """What a column's bins or most of its labels are, or a constant."""
    if isinstance(side, Column) and side.bins is not None:
        return _scale_name(side.scale) or "numbers"
    labels = side.labels if isinstance(side, Column) else (side,)
    if 2 * np.isfinite(numbers_in(text_array(labels))).sum() >= max(len(labels), 1):
        return "numbers"
    return _scale_name(scale_of_bound(labels[0]) if labels else None) or "labels"


def _scale_name(scale: Scale | None) -> str | None:
    return None if scale is None else "dates" if scale.calendar else f"{scale.kind}s"
