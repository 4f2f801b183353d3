import json
import math
from datetime import timedelta

import pytest

from veilmine.errors import InputError
from veilmine.motifs.parameters import MotifParameters


def test_round_trip_through_json():
    asked = MotifParameters(window="1d", word=6, step=2, center=1, scale=2, bounds=(0, 9))
    assert MotifParameters(**json.loads(json.dumps(asked.to_dict()))) == asked


@pytest.mark.parametrize("window", ["24h", "1 Day", "1D", "1440min", timedelta(days=1)])
def test_equal_requests_are_equal(window):
    assert MotifParameters(window=window, word=6) == MotifParameters(window="1d", word=6, step="1d")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        *(({"radius": bad}, "radius=") for bad in (0, -1, math.nan, math.inf, "1", 10**400)),
        *(({"window": bad}, "window=") for bad in (0, -4, 2.5, "1M", "1y", "", [1])),
        ({"word": 101}, "word=101 is longer than window=100"),
        ({"word": 32}, "limit"),
        ({"alphabet": 27}, "alphabet="),
        ({"kernel": []}, "kernel="),
        ({"step": 0}, "step="),
        ({"offset": -1}, "offset="),
        ({"normalize": "z"}, "normalize="),
        ({"center": 1}, "go together"),
        ({"center": 1, "scale": 0}, "scale="),
        ({"center": 1, "scale": 1, "normalize": "window"}, "only one"),
        ({"bounds": [2, 1]}, "bounds="),
    ],
)
def test_bad_values_are_named(change, named):
    with pytest.raises(InputError, match=named):
        MotifParameters(**{"window": 100, "word": 4} | change)
