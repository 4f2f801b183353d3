"""Baskets in any container, and items of any type, in ordinary and private runs."""

from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from tests.io.layout.test_exact_baskets import baskets_of, holds_baskets
from tests.io.private import private_baskets
from veilmine.errors import InputError
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.options import ReadOptions

BASKETS = [["figs", "oats"], ["figs", "oats", "salt"], ["salt"]]


def check(data, expected, **options):
    assert baskets_of(data, **options) == expected
    assert private_baskets(data, **options) == sorted(expected)


@pytest.mark.parametrize(
    "container",
    [frozenset, set, tuple, deque, np.array, pd.array, pd.Categorical, pd.Index, pa.array],
)
def test_a_series_of_containers(container):
    cells = np.empty(4, object)
    for place, basket in enumerate(BASKETS, 1):
        cells[place] = container(basket)
    assert holds_baskets(pd.Series(cells), ReadOptions())
    check(pd.Series(cells), [[], *BASKETS])


def test_order_lines_grouped_by_pandas():
    lines = pd.DataFrame([(n, item) for n, basket in enumerate(BASKETS) for item in basket])
    check(lines.groupby(0)[1].unique(), BASKETS)
    check(lines.groupby(0)[1].agg(frozenset), BASKETS)


@pytest.mark.parametrize("number", ["7", "2.5", "0.1", "4006381333931"])
def test_one_number_is_one_item(tmp_path, number):
    forms = [float(number), Decimal(number) * Decimal("1.00"), Fraction(number), number]
    forms += [np.float32(number)] if len(number) < 5 else [np.int64(number)]
    for data in ([[form] for form in forms], pd.Series([[form] for form in forms])):
        check(data, [[number]] * 5)
    for form in forms[:2]:
        check(pa.table({"items": [[form]]}), [[number]])
        check(pa.table({"b": [1], "i": [form]}), [[number]], basket_id="b", item="i")
    (path := tmp_path / "b.jsonl").write_text(f"[{number}, {forms[1]}, {forms[1]:e}]\n")
    check(path, [[number]])


@pytest.mark.parametrize("odd", [object(), ("a", 1), frozenset("a"), {"a": 1}, len])
def test_no_repr_becomes_an_item(odd):
    with pytest.raises(InputError, match=f"type {type(odd).__name__} is not a single"):
        baskets_of([["figs", odd]])
    with pytest.raises(InputError, match="Column 'mixed'"):
        list(read_table(pd.DataFrame({"mixed": ["figs", odd]}), ReadOptions()))
    assert private_baskets([["figs", odd]]) == [["figs", "\ufffd"]]


def test_bytes_are_their_text():
    check([[b"figs", "figs", np.bytes_(b"oats")]], [["figs", "oats"]])


@pytest.mark.parametrize(
    "kind", ["csr_matrix", "csc_array", "coo_array", "dok_array", "lil_matrix"]
)
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_sparse_matrix(kind, dtype):
    matrix = getattr(sparse, kind)(np.array([[1, 0, 2], [0, 0, 0], [0, 1, 1]], dtype))
    assert holds_baskets(matrix, ReadOptions())
    check(matrix, [["c1", "c3"], [], ["c2", "c3"]])
    check(matrix, [["c3"], [], ["c2", "c3"]], drop="c1")
    assert next(read_table(matrix, ReadOptions()))["c2"].to_pylist() == [0, 0, 1]
