"""Rows that come one at a time, held back to be read as one batch."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from veilmine.density.online.headroom import ITEMS, PLAIN_NUMBER, Headroom

MOST_HELD = 4096

_NUMBERS = (int, float, np.integer, np.floating)
_SCALARS = (*_NUMBERS, np.bool_, date, Decimal)


class SingleRows:
    """Rows that are sure to fit a stream's headroom, so that none is refused later."""

    def __init__(self) -> None:
        self.rows: list[Any] = []
        self._cells = 0
        self._new_labels: defaultdict[str, set[Any]] = defaultdict(set)

    def hold(self, row: dict[str, Any] | list[Any], headroom: Headroom | None) -> bool:
        """Hold the row, unless it may not fit and so has to be tried now."""
        self._cells += len(row)
        if headroom is None or len(self.rows) + 1 > headroom.rows or self._cells > headroom.cells:
            return False
        cells: Iterable[tuple[str, Any]]
        cells = row.items() if isinstance(row, dict) else ((ITEMS, item) for item in row)
        for name, value in cells:
            bound = headroom.bounds.get(name)
            if isinstance(value, str):
                if bound and value in bound.labels:
                    continue
                if not (value.isascii() or value.isprintable()):
                    return False
                if bound is None or (bound.binned and (not value or PLAIN_NUMBER.fullmatch(value))):
                    continue
            elif value is None:
                continue
            elif not isinstance(value, _SCALARS):
                return False
            elif bound is None or value != value:
                continue
            elif bound.binned and isinstance(value, _NUMBERS) and not isinstance(value, bool):
                if -1e18 < value < 1e18:
                    continue
                return False
            elif isinstance(value, int) and str(value) in bound.labels:
                continue
            new = self._new_labels[name]
            new.add((type(value), value))
            if len(bound.labels) + len(new) > bound.most:
                return False
        self.rows.append(row)
        return True
