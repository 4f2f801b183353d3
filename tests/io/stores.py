"""One survey, and what the tests of each store compare."""

import numpy as np
import pandas as pd

import veilmine as vm
from tests.io.private import written_batches
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.options import ReadOptions


def survey(rows=300):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": random.choice(["north", "south east", None], rows),
            "kids": random.integers(0, 3, rows),
            "office": random.choice([10**15, 12345678901], rows),
            "income": random.integers(0, 9000, rows) / 4,
            "year": random.choice([2023, 2024], rows),
        }
    )


def itemsets(data, **options):
    found = vm.frequent_itemsets(data, min_support=0.03, method="apriori", **options).to_pandas()
    assert len(found)
    return dict(zip(found["itemsets"], found["support"].round(9), strict=True))


def cells(data, **options):
    return [row for batch in read_table(data, ReadOptions(**options)) for row in batch.to_pylist()]


def private_cells(data, names, **options):
    batches = written_batches(data, names, **options)
    return [row for batch in batches for row in batch.to_pylist()]
