import numpy as np
import pandas as pd
import pytest

from veilmine.io.times.durations import DAY, HOUR, WEEK
from veilmine.series.calendar import Calendar
from veilmine.series.places import Sightings
from veilmine.series.read.timeline import Times

YEARS = pd.date_range("1969-01-01", "1970-12-31")
WINTER = pd.date_range("2023-10-01", "2024-03-31")
QUARTERS = pd.date_range("2024-01-01", periods=4 * 28, freq="6h")


def calendar(times):
    wall = times.to_numpy().astype("datetime64[us]")
    return Calendar.of([Sightings("a", np.arange(len(wall)), Times(wall, None))])


@pytest.mark.parametrize(
    ("times", "chosen", "span", "words"),
    [
        (YEARS, YEARS.day_of_week < 5, DAY, "Monday to Friday, all year"),
        (YEARS, YEARS.month.isin([11, 12, 1, 2]), DAY, "any day, November to February"),
        (YEARS, (YEARS.day_of_week == 6) | (YEARS.day == 1), DAY, "mostly Sunday, all year"),
        (YEARS, YEARS.day_of_week.isin([0, 2, 4]), DAY, "Monday, Wednesday and Friday; all year"),
        (YEARS, YEARS.month == 7, WEEK, "July"),
        (YEARS, np.random.default_rng(0).random(len(YEARS)) < 0.2, DAY, "any day, all year"),
        (WINTER, WINTER.day_of_week > 4, DAY, "Saturday and Sunday, throughout"),
        (WINTER, WINTER.month.isin([10, 3]), DAY, "any day, October and March"),
        (QUARTERS, QUARTERS.hour == 6, 6 * HOUR, "starting 06:00, any day"),
    ],
)
def test_words(times, chosen, span, words):
    assert calendar(times[chosen]).in_words(calendar(times), span) == words
