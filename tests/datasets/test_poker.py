from itertools import chain, combinations

import numpy as np
import pyarrow as pa
import pytest

from veilmine.datasets.poker import generate_poker, hand_classes
from veilmine.errors import InputError


def test_all_hands_fall_into_the_known_numbers_of_each_class():
    cards = np.fromiter(chain.from_iterable(combinations(range(52), 5)), np.int8).reshape(-1, 5)
    counts = np.bincount(hand_classes(*np.divmod(cards.T.copy(), 13)))
    assert counts.tolist() == [1302540, 1098240, 123552, 54912, 10200, 5108, 3744, 624, 36, 4]


def test_classes_equal_those_of_the_public_file(shared_data):
    hands = np.loadtxt(
        shared_data / "tables/poker-hand-training-true.data.gz", int, delimiter=","
    ).T
    assert np.array_equal(hand_classes(hands[0:10:2] - 1, hands[1:10:2] - 1), hands[10])


def test_deals_are_fair_repeatable_and_hold_no_card_twice():
    table = pa.Table.from_batches(generate_poker(260_000))
    values = np.array([column.to_numpy() for column in table.columns], int)
    cards = (values[0:10:2] - 1) * 13 + values[1:10:2] - 1
    assert np.all(np.diff(np.sort(cards, axis=0), axis=0) > 0)
    chi_squares = [((np.bincount(place) - 5000) ** 2 / 5000).sum() for place in cards]
    assert max(chi_squares) < 100  # With 51 degrees of freedom, exceeded once in 20,000.
    assert table[:9] == pa.Table.from_batches(generate_poker(9))
    assert table[:9] != pa.Table.from_batches(generate_poker(9, seed=1))


@pytest.mark.parametrize("rows", [0, 2.5, 50_000_001])
def test_the_limit_is_checked_at_once(rows):
    with pytest.raises(InputError, match="from 1 to 50,000,000"):
        generate_poker(rows)
