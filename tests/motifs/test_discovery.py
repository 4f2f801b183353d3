from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest

from veilmine.data.sums import Parts
from veilmine.motifs.discovery import discover, motifs_of
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words.scan import Words
from veilmine.series.read.readings import Series
from veilmine.series.tracks import OnePart, lay_tracks

WALKS = [
    Series(f"site {n}", np.random.default_rng(n).normal(size=size).cumsum())
    for n, size in enumerate([3000, 5, 900])
]


@dataclass
class Several(Parts):
    held: list

    def mapped(self, function):
        return Several(list(map(function, self.held)))

    def added(self, function, add):
        return reduce(add, map(function, self.held))


@pytest.mark.parametrize("normalize", ["global", "series", "window"])
def test_summed_parts_give_the_result_of_the_whole(normalize):
    asked = MotifParameters(window=20, word=4, step=3, radius=1.5, normalize=normalize)
    tracks = lay_tracks(WALKS, asked)
    parts = Several([[each] for each in tracks])
    assert discover(parts, asked).to_dict() == discover(OnePart(tracks), asked).to_dict()


@pytest.mark.parametrize(
    ("options", "level"),
    [({"center": 0, "scale": 10}, pytest.approx(6.7449)), ({"normalize": "window"}, None)],
)
def test_counts_alone_leave_the_rest_null(options, level):
    asked = MotifParameters(window=20, word=4, **options)
    counts = Words(lay_tracks(WALKS, asked), asked, asked.public_scaling).counts()
    found = motifs_of(counts, asked, asked.public_scaling)
    document = found.to_dict()
    assert document["privacy_level"] == level
    for key in ("information_loss", "notes", "skipped_windows", "flat_windows"):
        assert document[key] is None
    for key in ("shape", "occurrences", "series_count"):
        assert document["patterns"][0][key] is None
    assert found[0].word in str(found) and "site" not in str(found) + str(document)
