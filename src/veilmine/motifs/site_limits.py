"""The limits on exact motif runs over a data set that was shared without `allow_exact_counts`.

Counts of words have no order, and a letter is a coarse mean. These limits keep both true of all
runs together: windows never overlap in part, letters are cut at one scale, and the words of all
runs have few bits for each reading.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from veilmine.federation.runs.sources import SharedSeries
from veilmine.federation.store.history import Grid, History
from veilmine.federation.store.policy import PolicyError
from veilmine.motifs.parameters import MotifParameters
from veilmine.series.parameters import Scaling
from veilmine.series.read.exact import read_series
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.windows import Placement, place_windows

MAX_LEVELS = 10
MIN_READINGS_PER_LETTER = 3
MAX_BITS_PER_READING = 2

_ALLOW = "Its owner can allow that: see 'veilmine site share --allow-exact-counts'."
_AFRESH = f"{_ALLOW} 'veilmine site consent' there starts afresh."


class ExactLimits:
    """One exact run's reading of a data set, and its claim on what the data set may still show."""

    def __init__(self, source: SharedSeries, asked: MotifParameters) -> None:
        self._source, self.read_series = source, cache(partial(_read, source))
        self._grid: Grid | None = None
        if source.holding.dataset.allow_exact_counts:
            return
        if source.options.fill_gaps:
            raise PolicyError(
                f"It is shared with `--fill-gaps`, so a letter may stand for one reading. {_ALLOW}"
            )
        self._grid = _grid_of(asked, source.options, self.read_series(asked.by_clock))

    def check(self, scaling: Scaling | None) -> None:
        """Refuse the run if its words, at this global scaling, would be past the limits."""
        holding = self._source.holding
        self._after_words(holding.folder.history(holding.dataset.name), scaling)

    def record(self, scaling: Scaling | None) -> None:
        """Check again, as another run may have come between, and put the words on record."""
        self._source.change_history(lambda history: self._after_words(history, scaling))

    def _after_words(self, history: History, scaling: Scaling | None) -> History:
        if self._grid is None:
            return history
        history = _with_grid(history, self._grid, self.read_series)
        return history if scaling is None else _with_scaling(history, scaling)


def _read(source: SharedSeries, by_clock: bool) -> list[Series]:
    return read_series(source.data, source.options, by_clock=by_clock) if source.data else []


def check_parameters(asked: MotifParameters) -> None:
    """Refuse what is too fine on any data."""
    if asked.step != asked.window:
        raise PolicyError(
            "Windows that overlap or skip readings can show the order of the readings. Leave out "
            f"`--step`. {_ALLOW}"
        )
    if asked.max_windows is not None:
        raise PolicyError(f"`--max-windows` singles out windows. Leave it out. {_ALLOW}")
    if asked.alphabet > MAX_LEVELS:
        raise PolicyError(
            f"More than {MAX_LEVELS} levels come close to the readings. Lower `--alphabet`. "
            f"{_ALLOW}"
        )
    if isinstance(asked.window, int):
        _check_window(asked, asked.window)


def _grid_of(
    asked: MotifParameters, options: SeriesOptions, series: Sequence[Series]
) -> Grid | None:
    """Return how a run cuts these series into letters, or None if its window fits none."""
    placements = (place_windows(each, asked) for each in series)
    if not (lengths := [each.window for each in placements if not each.problem]):
        return None
    _check_window(asked, readings := min(lengths))
    start = asked.offset, options.date_order, options.timezone
    return Grid(asked.window, readings, asked.word, asked.alphabet, asked.normalize, start)


def _with_grid(history: History, grid: Grid, read: Callable[[bool], list[Series]]) -> History:
    """Return the history with words on this grid, unless they add too much to the earlier ones."""
    if grid in history.grids:
        return history
    for earlier in {each.window: each for each in history.grids}.values():
        if earlier.start != grid.start:
            raise PolicyError(
                "It has answered with another `--offset`, `--date-order` or `--timezone`, and "
                f"shifted windows can show the order of the readings. {_AFRESH}"
            )
        if earlier.window != grid.window and not _grids_nest(earlier, grid, read):
            raise PolicyError(
                f"It has answered with `--window {earlier.window}`, and windows that overlap those "
                f"in part can show the order of the readings. Take a multiple or an equal part of "
                f"that window. {_AFRESH}"
            )
    grids = (*history.grids, grid)
    bits = math.fsum(each.word * math.log2(each.alphabet) / each.readings for each in grids)
    if round(bits, 9) > MAX_BITS_PER_READING:
        raise PolicyError(
            f"The words of this run and its earlier ones would have over {MAX_BITS_PER_READING} "
            f"bits for each reading. Repeat an earlier run, or lower `--word`. {_AFRESH}"
        )
    return history.with_grids(grids)


def _with_scaling(history: History, scaling: Scaling) -> History:
    """Return the history bound to this centre and scale, unless it is bound to others."""
    if history.scaling not in (None, scaling):
        raise PolicyError(
            "It has answered at another centre or scale, stated or pooled, and shifted letters "
            f"narrow the readings down. {_AFRESH}"
        )
    return history.with_scaling(scaling)


def _check_window(asked: MotifParameters, readings: int) -> None:
    if readings < MIN_READINGS_PER_LETTER * asked.word:
        raise PolicyError(
            f"A letter would stand for fewer than {MIN_READINGS_PER_LETTER} readings. Lower "
            f"`--word` or lengthen `--window`. {_ALLOW}"
        )
    if asked.offset >= readings:
        raise PolicyError(f"Skipping a whole window singles it out. Lower `--offset`. {_ALLOW}")


def _grids_nest(one: Grid, other: Grid, read: Callable[[bool], list[Series]]) -> bool:
    """Whether, in every series, any two windows lie apart or one within the other."""
    first = MotifParameters(window=one.window, word=1, offset=one.start[0])
    second = replace(first, window=other.window, step=other.window)
    # Clock times that repeat when summer time ends are merged, which moves the later readings.
    if list(map(len, read(first.by_clock))) != list(map(len, read(second.by_clock))):
        return False
    pairs = zip(read(first.by_clock), read(second.by_clock), strict=True)
    return all(_windows_nest(place_windows(a, first), place_windows(b, second)) for a, b in pairs)


def _windows_nest(*placements: Placement) -> bool:
    short, long = sorted(placements, key=lambda each: each.window)
    if not (len(short.firsts) and len(long.firsts)):
        return True
    # The windows of a stretch are side by side, so its first tells where all of them lie.
    for stretches, others in ((short, long), (long, short)):
        ends = others.firsts + np.diff(others.ordinals) * others.window
        at = np.searchsorted(ends, stretches.firsts, "right").clip(max=len(ends) - 1)
        stops = stretches.firsts + np.diff(stretches.ordinals) * stretches.window
        meet = (others.firsts[at] < stops) & (stretches.firsts < ends[at])
        if ((stretches.firsts - others.firsts[at]) % short.window)[meet].any():
            return False
    return not long.window % short.window
