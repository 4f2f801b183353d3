"""What the readers make of a source, as plain values."""

import pyarrow as pa

import veilmine as vm
from tests.io.private import written_batches
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.options import ReadOptions


def cells(data, **reading):
    return pa.Table.from_batches(read_table(data, ReadOptions(**reading))).to_pydict()


def private_cells(data, names, **reading):
    batches = written_batches(data, names, **reading)
    return pa.Table.from_batches(batches).to_pydict()


def itemsets(data, **reading):
    found = vm.frequent_itemsets(data, min_support=0.1, method="apriori", **reading).to_pandas()
    assert len(found)
    return dict(zip(found["itemsets"], found["support"], strict=True))
