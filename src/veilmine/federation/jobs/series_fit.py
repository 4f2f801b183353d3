"""How a site's files read as series, for the owner alone."""

from typing import Any

from veilmine.errors import InputError, as_written
from veilmine.federation.store.datasets import Dataset
from veilmine.series.read.series_source import read_series


def describe_series(dataset: Dataset) -> dict[str, Any]:
    """Return what `veilmine site check` prints of a data set without a schema."""
    try:
        series = read_series(dataset.paths(), dataset.series_options({}), by_clock=False)
    except InputError as error:
        raise InputError(f"{as_written(error)} For a table or baskets, give `--schema`.") from None
    listed = [
        {
            "name": each.name,
            "readings": len(each),
            "interval": each.timeline and each.timeline.spacing,
        }
        for each in series
    ]
    intervals = {each.timeline.spacing for each in series if each.timeline and len(each) > 2}
    differ = f"Its series have several intervals: {', '.join(sorted(intervals))}. See `--resample`."
    return {"series": listed, "problems": [differ] * (len(intervals) > 1)}
