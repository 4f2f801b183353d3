import math

import numpy as np
import pytest

from veilmine.checks import choice, real_number, whole_number
from veilmine.errors import InputError


def test_numbers_and_choices_come_back_in_one_spelling():
    found = whole_number("`--top`", np.int8(3)), real_number("--t", 1, 0, 1), choice("-", "A", "ab")
    assert found == (3, 1.0, "a") and list(map(type, found)) == [int, float, str]
    assert real_number("--min-lift", math.inf, 0, math.inf) == math.inf


@pytest.mark.parametrize("bad", [0, 10, 2.0, "2", None, np.array([1, 2])])
def test_a_bad_whole_number_is_refused_with_its_range(bad):
    with pytest.raises(InputError, match="top= must be a whole number from 1 to 9, not"):
        whole_number("`--top`", bad, 1, 9)


@pytest.mark.parametrize("bad", [0, -1, math.nan, math.inf, 10**400, "1", None])
def test_a_bad_real_number_is_refused_with_its_range(bad):
    with pytest.raises(InputError, match="radius= must be a finite number above 0, not"):
        real_number("`--radius`", bad, above=True)


def test_a_bad_choice_is_refused_with_the_good_ones():
    with pytest.raises(InputError, match="kind= must be 'a', 'b' or 'c', not 'd'"):
        choice("`--kind`", "d", ("a", "b", "c"))
