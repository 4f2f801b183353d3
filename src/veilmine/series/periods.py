"""Period detection by autocorrelation, to suggest or choose a window."""

from collections.abc import Sequence

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.io.times.durations import DAY, HOUR, WEEK, spell_duration
from veilmine.series.read.readings import Series

_SAMPLE = 2**17
_SHORTEST = 4
_MOST_SERIES = 100


def suggest(series: Sequence[Series]) -> list[int | str]:
    """Up to three periods of the longest series, shortest first; durations if it has timestamps."""
    if not series:
        return []
    longest = sorted(series, key=len, reverse=True)[:_MOST_SERIES]
    timeline, length = longest[0].timeline, min(len(longest[0]), _SAMPLE)
    alike = [each for each in longest if _interval(each) == _interval(longest[0])]
    samples = [each.read(0, length) for each in alike[: 4 * _SAMPLE // max(length, 1)]]
    lags = _periods(samples)
    # A wandering level hides a short period, which its steps still show.
    hidden = _periods([np.diff(each) for each in samples])
    lags = [*[lag for lag in hidden if not lags or 8 * lag < lags[0]][:1], *lags][:3]
    if timeline is None or not timeline.clock:
        return list(lags)
    return list(dict.fromkeys(_as_window(lag, timeline.interval) for lag in lags))


def automatic_window(periods: Sequence[int | str]) -> tuple[int | str, int | None]:
    """The window and step for `--window auto`: a day if that is a period, or else the shortest.

    A period that is no whole number of hours has no calendar to start it, so its windows slide.
    """
    # Two peaks within one cycle, as in a heartbeat, look like a period that does not divide it.
    while len(periods) > 1 and isinstance(periods[0], int) and isinstance(periods[1], int):
        if abs((times := periods[1] / periods[0]) - round(times)) <= 0.03 * times:
            break
        periods = periods[1:]
    window = "1d" if "1d" in periods else periods[0]
    return window, 1 if isinstance(window, int) else None


def _interval(series: Series) -> int | None:
    return series.timeline.interval if series.timeline else None


def _as_window(lag: int, interval: int) -> int | str:
    length = lag * interval
    for unit in (WEEK, DAY, HOUR):
        rounded = round(length / unit) * unit
        if abs(rounded - length) <= 0.02 * length and rounded % interval == 0:
            return spell_duration(rounded)
    return lag


def _autocorrelation(values: Floats, lags: int) -> Floats | None:
    """Of the readings less their straight trend; None if nothing is left."""
    finite = np.isfinite(values)
    if finite.sum() < 3 * _SHORTEST or np.ptp(values[finite]) == 0:
        return None
    at = np.flatnonzero(finite) / len(values)
    known = values[finite] / np.abs(values[finite]).max()
    detrended = np.zeros(len(values))
    detrended[finite] = known - np.polyval(np.polyfit(at, known, 1), at)
    likeness = np.fft.irfft(np.abs(np.fft.rfft(detrended, 6 * lags)) ** 2)[:lags]
    return likeness / likeness[0] if likeness[0] >= 1e-20 * len(values) else None


def _periods(samples: Sequence[Floats]) -> list[int]:
    """Peaks of the mean autocorrelation that stand out, except mere echoes of a shorter one."""
    found = (_autocorrelation(each, len(samples[0]) // 3 + 2) for each in samples)
    if not (curves := [each for each in found if each is not None]):
        return []
    likeness = np.mean(curves, axis=0)
    rise = likeness - np.minimum.accumulate(likeness)
    inner = likeness[1:-1]
    peaks = np.flatnonzero((inner > likeness[:-2]) & (inner >= likeness[2:])) + 1
    least = max(0.1, 4 / np.sqrt(max(np.isfinite(each).sum() for each in samples)))
    periods: list[int] = []
    for lag in peaks[
        (likeness[peaks] > least) & (rise[peaks] > least) & (peaks >= _SHORTEST)
    ].tolist():
        # A period is the best lag in its neighbourhood, and better than the lags leading up to it.
        around = likeness[lag * 2 // 3 : lag * 3 // 2 + 1]
        if (
            likeness[lag] == around.max()
            and around[: lag - lag * 2 // 3].min() < likeness[lag] - least / 2
        ):
            rivals = peaks[(peaks >= lag * 0.45) & (peaks < lag * 0.95)]
            if not periods or not len(rivals) or likeness[lag] > likeness[rivals].max() + 0.02:
                periods.append(lag)
        if len(periods) == 3:
            break
    return periods
