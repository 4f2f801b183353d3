"""Whether a column's values are dates, times of day or durations, by their votes."""

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.errors import warn
from veilmine.io.arrow import arrow_numbers
from veilmine.io.layout.columns import kind_of, orders_of, value_answers
from veilmine.io.layout.layout import ANSWERS, ColumnLayout
from veilmine.io.times.scales import Scale

_SAMPLE = 2_000
_LEAST_SHARE = 0.8


def scale_of(values: pa.Array) -> Scale | None:
    """The scale on which most of these distinct values lie, if there is just one."""
    scales = _fitting_scales(values)
    return scales[0] if len(scales) == 1 else None


def warn_of_date_order(name: str, values: pa.Array) -> None:
    """Warn if the values are dates that could have either the day or the month first."""
    if len(_fitting_scales(values)) > 1:
        warn(
            f"Column {name!r} is not read as dates, as it is unclear whether the day or the month "
            "comes first. Say which with `--date-order dmy` or `--date-order mdy`."
        )


def _fitting_scales(values: pa.Array) -> list[Scale]:
    sample = values.take(arrow_numbers(np.arange(0, len(values), len(values) // _SAMPLE + 1)))
    kind = kind_of(tally := _tally(sample), 0, _LEAST_SHARE)
    if (scale := ColumnLayout("", kind).scale) is None:
        return []
    if len(sample) < len(values) and len(orders_of(tally, 0)) > 1:
        tally = _tally(values)
    return [Scale(scale.kind, order) for order in orders_of(tally, 0)]


def _tally(values: pa.Array) -> Floats:
    return np.bincount(value_answers(values), minlength=ANSWERS).astype(np.float64)
