from dataclasses import dataclass

import numpy as np
import pytest

from veilmine.series.exact_sums import Moments
from veilmine.series.motifs.discovery import discover
from veilmine.series.motifs.findings import Findings
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.parameters import MotifParameters
from veilmine.series.read.readings import Series
from veilmine.series.words.word_counts import WordCounts

WALKS = [
    Series(f"site {n}", np.random.default_rng(n).normal(size=size).cumsum())
    for n, size in enumerate([3000, 5, 900])
]


@dataclass
class Summed:
    """Parts that hand over only vectors, as sites do."""

    parts: list
    tells: bool = True

    def moments(self):
        return sum((part.moments() for part in self.parts), Moments())

    def count_words(self, parameters, scaling):
        counts = (part.count_words(parameters, scaling) for part in self.parts)
        return WordCounts.from_vector(sum(c.to_vector(parameters.word_space) for c in counts))

    def describe(self, *request):
        return Findings.sum(part.describe(*request) for part in self.parts) if self.tells else None


@pytest.mark.parametrize("normalize", ["global", "series", "window"])
def test_summed_parts_give_the_result_of_the_whole(normalize):
    asked = MotifParameters(window=20, word=4, step=3, radius=1.5, normalize=normalize)
    parts = Summed([LocalSource([series]) for series in WALKS])
    assert discover(parts, asked).to_dict() == discover(LocalSource(WALKS), asked).to_dict()


@pytest.mark.parametrize(
    ("options", "level"),
    [({"center": 0, "scale": 10}, pytest.approx(6.7449)), ({"normalize": "window"}, None)],
)
def test_a_source_that_tells_only_counts_leaves_the_rest_null(options, level):
    source = Summed([LocalSource(WALKS)], tells=False)
    source.moments = None
    found = discover(source, MotifParameters(window=20, word=4, **options))
    document = found.to_dict()
    assert document["privacy_level"] == level
    for key in ("information_loss", "notes", "skipped_windows", "flat_windows"):
        assert document[key] is None
    for key in ("shape", "occurrences", "series_count"):
        assert document["patterns"][0][key] is None
    assert found[0].word in str(found) and "site" not in str(found) + str(document)
