import numpy as np
import pyarrow as pa
import pytest

from veilmine.datasets.quest import HiddenPatterns, generate_quest
from veilmine.errors import InputError


def baskets(rows, **options):
    batches = generate_quest(rows, baskets=True, **options)
    return pa.Table.from_batches(batches)["items"].to_pylist()


def test_patterns_have_the_mean_length_and_share_items_with_the_one_before():
    pool = HiddenPatterns.drawn(2000, 1000, 4, np.random.default_rng(0))
    sets = [set(part.tolist()) for part in np.split(pool.items, pool.starts[1:-1])]
    assert [len(each) for each in sets] == np.diff(pool.starts).tolist()
    assert np.mean([len(each) for each in sets]) == pytest.approx(4, abs=0.15)
    shared = [len(sets[at] & sets[at - 1]) / len(sets[at]) for at in range(1, 2000)]
    assert 0.3 < np.mean(shared) < 0.5


def test_transactions_have_about_the_mean_length_and_no_item_twice():
    rows = baskets(20_000, items=1000, transaction_length=10, patterns=500)
    assert len(rows) == 20_000
    assert all(0 < len(row) == len(set(row)) for row in rows)
    assert np.mean([len(row) for row in rows]) == pytest.approx(10, abs=0.7)


def test_a_transaction_longer_than_its_patterns_allow_still_ends():
    rows = baskets(100, items=50, transaction_length=40, patterns=1, pattern_length=1)
    assert len({tuple(row) for row in rows}) == 1


def test_the_table_is_binary_and_a_longer_run_starts_as_a_shorter_one():
    table = pa.Table.from_batches(generate_quest(300_000))
    assert table.shape == (300_000, 10)
    assert {value for column in table.columns for value in column.unique().to_pylist()} == {0, 1}
    assert table[:50] == pa.Table.from_batches(generate_quest(50))
    assert table[:50] != pa.Table.from_batches(generate_quest(50, seed=1))


@pytest.mark.parametrize("option", ["items", "patterns", "pattern_length", "transaction_length"])
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=f"{option}="):
        generate_quest(5, **{option: 0})
