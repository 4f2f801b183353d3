"""Dates and times in Stata, SPSS and SAS, which are numbers that a display format marks."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.io.arrow import arrow_numbers

_DAY = 86_400
_STATA_AND_SAS = -3653 * _DAY  # 1 January 1960
_SPSS = -141_428 * _DAY  # 14 October 1582
_YEAR_1, _YEAR_10000 = -719_162 * _DAY, 2_932_897 * _DAY
_DATE, _STAMP, _DURATION = pa.date32(), pa.timestamp("us"), pa.duration("us")


class Clock(NamedTuple):
    """How a column counts time: in steps of `seconds` or `months` from `origin`."""

    type: pa.DataType
    origin: int
    """In seconds since 1970."""
    seconds: float = 1
    months: int = 0
    weekly: bool = False
    """Stata's weeks, of which each year has 52, from 1 January on."""

    def times(self, numbers: Floats) -> pa.Array:
        """Each number as a time; null if it is NaN or outside the years 1 to 9999."""
        valid = np.abs(numbers) < (1e6 if self.months else 1e15)
        numbers = np.where(valid, numbers, 0)
        if self.months:
            steps, weeks = np.divmod(np.floor(numbers).astype(np.int64), 52 if self.weekly else 1)
            months = steps * self.months
            first = np.datetime64(self.origin, "s").astype("M8[M]")
            seconds = (first + months.astype("m8[M]")).astype("M8[s]").astype(np.float64)
            seconds += weeks * 7 * _DAY
        else:
            seconds = numbers * self.seconds + self.origin
        valid &= (seconds >= _YEAR_1) & (seconds < _YEAR_10000)
        seconds = np.where(valid, seconds, 0)
        if self.type == _DATE:
            return arrow_numbers((seconds // _DAY).astype(np.int32), valid=valid).cast(_DATE)
        # A double that counts seconds from 1582 is exact to a few microseconds only.
        ticks = np.round(seconds * 1e5).astype(np.int64) * 10
        return arrow_numbers(ticks, valid=valid).cast(self.type)


_CLOCKS = {
    "Stata": {
        r"%-?t?d.*": Clock(_DATE, _STATA_AND_SAS, _DAY),
        r"%-?tc.*": Clock(_STAMP, _STATA_AND_SAS, 1e-3),
        r"%-?tw.*": Clock(_DATE, _STATA_AND_SAS, months=12, weekly=True),
        r"%-?tm.*": Clock(_DATE, _STATA_AND_SAS, months=1),
        r"%-?tq.*": Clock(_DATE, _STATA_AND_SAS, months=3),
        r"%-?th.*": Clock(_DATE, _STATA_AND_SAS, months=6),
    },
    "SPSS": {
        r"[AEJS]?DATE|MOYR|QYR|WKYR": Clock(_DATE, _SPSS),
        r"DATETIME|YMDHMS": Clock(_STAMP, _SPSS),
        r"[DM]?TIME": Clock(_DURATION, 0),
    },
    "SAS": {
        # Whatever part of it a format shows, such as the year or the weekday, a date is stored.
        r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]"
        r"|YEAR|QTRR?|MONTH|MONNAME|(YY)?WEEK[UVW]|(WEEK|JUL)?DAY|DOWNAME|JULIAN|PDJUL[GI]"
        r"|H(EB)?DATE|MINGUO|NENGO|(E|B|IS)8601DA|NLDATE\w*"
        r"|[A-Z]{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)": Clock(_DATE, _STATA_AND_SAS, _DAY),
        r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|NLDATM\w*|[A-Z]{3}DFDT"
        r"|(E|B|IS)8601(D[NTXZ]|LX)": Clock(_STAMP, _STATA_AND_SAS),
        r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(E|B|IS)8601(T[MXZ]|LZ)": Clock(
            _DURATION, 0
        ),
    },
}


def clock_of(program: str, display: str | None) -> Clock | None:
    """The clock that a display format such as `%td` or `DATE9.` stands for, if any."""
    for pattern, clock in _CLOCKS[program].items():
        if re.fullmatch(rf"(?:{pattern})[\d.]*", display or "", re.IGNORECASE):
            return clock
    return None
