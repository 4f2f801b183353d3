"""A private run's reading, without its look."""

from veilmine.privacy.dp.series_units import SeriesSource
from veilmine.series.read.private import PrivateReader


def read_private(data, options, *, by_clock):
    return [each for each in PrivateReader(data, options, by_clock=by_clock).read() if len(each)]


def bounded(search, data, options):
    """The rows that a search's queries sum over."""
    return search.apply(SeriesSource(data, options, search.unit)).rows
