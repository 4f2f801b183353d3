"""Period detection by autocorrelation, to suggest window lengths."""

from collections.abc import Sequence

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.io.times.durations import DAY, HOUR, WEEK, spell_duration
from veilmine.series.read.readings import Series

_SAMPLE = 2**17
_SHORTEST = 4


def suggest(series: Sequence[Series]) -> list[int | str]:
    """Up to three periods of the longest series, shortest first; durations if it has timestamps."""
    if not series:
        return []
    longest = max(series, key=len)
    lags = _periods(longest.read(0, _SAMPLE))
    if longest.timeline is None or not longest.timeline.clock:
        return list(lags)
    interval = longest.timeline.interval
    return list(dict.fromkeys(_as_window(lag, interval) for lag in lags))


def _as_window(lag: int, interval: int) -> int | str:
    length = lag * interval
    for unit in (WEEK, DAY, HOUR):
        rounded = round(length / unit) * unit
        if abs(rounded - length) <= 0.02 * length and rounded % interval == 0:
            return spell_duration(rounded)
    return lag


def _periods(values: Floats) -> list[int]:
    """Peaks of the autocorrelation that stand out, except mere echoes of a shorter one."""
    finite = np.isfinite(values)
    if finite.sum() < 3 * _SHORTEST or np.ptp(values[finite]) == 0:
        return []
    at = np.flatnonzero(finite) / len(values)
    known = values[finite] / np.abs(values[finite]).max()
    detrended = np.zeros(len(values))
    detrended[finite] = known - np.polyval(np.polyfit(at, known, 1), at)
    power = np.abs(np.fft.rfft(detrended, 2 * len(values))) ** 2
    likeness = np.fft.irfft(power)[: len(values) // 3 + 2]
    if likeness[0] < 1e-20 * len(values):
        return []
    likeness /= likeness[0]
    rise = likeness - np.minimum.accumulate(likeness)
    inner = likeness[1:-1]
    peaks = np.flatnonzero((inner > likeness[:-2]) & (inner >= likeness[2:])) + 1
    least = max(0.1, 4 / np.sqrt(finite.sum()))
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
