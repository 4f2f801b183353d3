"""Inferring whether a column holds dates, times of day or durations, and the order of its dates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Floats
from veilmine.errors import warn
from veilmine.io.arrow import arrow_numbers
from veilmine.io.times.scales import DAY_SECONDS, Scale

_SAMPLE = 2_000
_LEAST_SHARE = 0.8
# Codes such as 2345-7 would pass for months of a far year, and 5m is as likely a distance.
_YEARS_1800_TO_2200 = -5.4e9, 7.3e9
_NO_TIMES = r"^[+-]?\d*\.?\d*( ?m)?$"


def scale_of(values: pa.Array) -> Scale | None:
    """The scale on which most of these distinct values lie, if there is just one."""
    scales = _fitting_scales(values)
    return scales[0] if len(scales) == 1 else None


def warn_of_date_order(name: str, values: pa.Array) -> None:
    """Warn if the values are dates that could have either the day or the month first."""
    if len(_fitting_scales(values)) > 1:
        warn(
            f"Column {name!r} is not read as dates, as it is unclear whether the day or the month "
            'comes first. In `--schema`, give it "type": "date" and "format": "%d/%m/%Y" or '
            '"%m/%d/%Y"; or write the dates as 2024-12-31.'
        )


def _fitting_scales(values: pa.Array) -> list[Scale]:
    kind = values.type
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        return [Scale("duration" if pa.types.is_duration(kind) else "time")]
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return [Scale("datetime" if np.any(Scale("date").read(values) % DAY_SECONDS) else "date")]
    if not pa.types.is_string(kind) or not len(values):
        return []
    sample = values.take(arrow_numbers(np.arange(0, len(values), len(values) // _SAMPLE + 1)))
    least = _LEAST_SHARE * len(sample)
    sample = sample.filter(pc.invert(pc.match_substring_regex(sample, _NO_TIMES)))
    if pc.match_substring_regex(sample, r"\d").true_count < least:
        return []
    orders = Scale("date"), Scale("date", "dmy"), Scale("date", "mdy")
    if max(_count_dates(scale.read(sample)) for scale in orders) < least:
        times, lengths = (
            np.isfinite(scale.read(sample)).sum() for scale in (Scale("time"), Scale("duration"))
        )
        fits = max(times, lengths) >= least
        return [Scale("time" if times >= lengths else "duration")] if fits else []
    read = [scale.read(values) for scale in orders]
    counts = [_count_dates(seconds) for seconds in read]
    best = [at for at, count in enumerate(counts) if count == max(counts)]
    if len(best) > 1 and best[0] > 0:
        return list(orders[1:])
    order = orders[best[0]].order
    if np.any(read[best[0]] % DAY_SECONDS > 0):
        return [Scale("datetime", order)]
    months = pc.match_substring_regex(sample, r"^(\d{4}\W+\w+|\w+\W+\d{4})$").true_count >= least
    return [Scale("yearmonth" if months else "date", order)]


def _count_dates(seconds: Floats) -> int:
    low, high = _YEARS_1800_TO_2200
    return int(np.count_nonzero((seconds > low) & (seconds < high)))
