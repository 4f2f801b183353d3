"""Every Arrow type and Parquet encoding is read, or refused by the column's name."""

import datetime as dt
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import veilmine as vm
from tests.io.private import written_batches
from tests.io.readers.test_objects import check
from tests.io.stores import cells
from veilmine.errors import InputError
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")

WORDS, NUMBERS = ["ab", "ab", "ab", "cd"], [1, 1, 1, 2]
TEXT_TYPES = ["string", "large_string", "string_view", "binary", "large_binary", "binary_view"]
NUMBER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
READ = [
    *(pa.array(WORDS, getattr(pa, name)()) for name in TEXT_TYPES),
    *(pa.array(NUMBERS).cast(name) for name in [*NUMBER_TYPES, "float16", "float32", "float64"]),
    *(
        pa.array(map(Decimal, NUMBERS), getattr(pa, name)(5, 2))
        for name in ("decimal32", "decimal64", "decimal128", "decimal256")
        if hasattr(pa, name)
    ),
    pa.array([True, True, True, False]),
    pa.array(WORDS, pa.binary(2)),
    pa.array(WORDS).dictionary_encode(),
    pa.array(NUMBERS).dictionary_encode(),
    pa.array(WORDS, pa.binary(2)).dictionary_encode(),
    pa.RunEndEncodedArray.from_arrays([3, 4], ["ab", "cd"]),
    *(pa.array([dt.date(2020, 1, n) for n in NUMBERS], kind) for kind in ("date32", "date64")),
    *(pa.array(NUMBERS, kind) for kind in (pa.time32("s"), pa.time64("us"), pa.duration("s"))),
    *(pa.array(NUMBERS, pa.timestamp("s", zone)) for zone in (None, "Europe/Rome")),
    pa.array([uuid.UUID(int=200 + n).bytes for n in NUMBERS], pa.uuid()),
    pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 1, 1, 0], pa.int8())),
]
REFUSED = [
    pa.array([{"a": 1}] * 4),
    pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
    pa.array([[1]] * 4),
    pa.array([[1]] * 4, pa.list_view(pa.int8())),
    pa.array([(1, 2, 3)] * 4, pa.month_day_nano_interval()),
    pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [pa.array(WORDS)]),
    pa.array(pd.period_range("2020-01", periods=4, freq="M").array),
    pa.array(pd.interval_range(0, 4).array),
]


def stores(column, folder):
    """The column beside another, in memory, as Feather and, if it has the type, as Parquet."""
    yield (table := pa.table({"odd": column, "plain": ["x"] * 4}))
    with pa.ipc.new_file(folder / "t.feather", table.schema) as file:
        file.write(table)
    yield folder / "t.feather"
    try:
        pq.write_table(table, folder / "t.parquet")
    except pa.ArrowNotImplementedError:
        return
    yield folder / "t.parquet"


def private_column(data, name="odd"):
    return written_batches(data, [name])[0][name].to_pylist()


@pytest.mark.parametrize("column", READ, ids=lambda column: str(column.type))
def test_a_type_of_single_values_is_read(tmp_path, column):
    for data in stores(column, tmp_path):
        found = vm.frequent_itemsets(
            data, method="apriori", min_support=0.1, columns="odd", baskets=False
        )
        assert sorted(found.to_arrow()["support"].to_pylist()) == [0.25, 0.75]
        first, *others = private_column(data)
        assert [cell == first for cell in others] == [True, True, False]


@pytest.mark.parametrize("column", REFUSED, ids=lambda column: str(column.type))
def test_any_other_type_is_refused_by_name(tmp_path, column):
    for data in stores(column, tmp_path):
        with pytest.raises(InputError, match=r"Column 'odd'.*drop="):
            list(read_table(data, ReadOptions()))
        with pytest.raises(InputError, match=r"Column 'odd'.*drop="):
            private_column(data)
        assert next(read_table(data, ReadOptions(drop="odd"))).num_rows == 4


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("encoding", "values"),
    [
        *((name, WORDS) for name in ("PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")),
        *((name, NUMBERS) for name in ("PLAIN", "DELTA_BINARY_PACKED")),
        ("BYTE_STREAM_SPLIT", [1.5, 2.5]),
        ("RLE", [True, False]),
    ],
)
def test_every_encoding_is_read(tmp_path, encoding, values, version):
    path, table = tmp_path / "t.parquet", pa.table({"odd": values})
    pq.write_table(
        table, path, use_dictionary=False, column_encoding=encoding, data_page_version=version
    )
    assert next(read_table(path, ReadOptions()))["odd"].to_pylist() == values
    assert private_column(path) == values


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, pa.list_view, pa.large_list_view])
def test_every_list_type_holds_baskets(kind):
    lists = pa.array([["x"], ["ab", "cd"], None, ["cd"]], kind(pa.string()))
    check(pa.table({"items": lists[1:]}), [["ab", "cd"], [], ["cd"]])


@pytest.mark.parametrize("store_schema", [True, False])
def test_the_timestamps_of_spark_and_hive_keep_their_year(tmp_path, store_schema):
    rows = [{"until": dt.datetime(year, 12, 31)} for year in (1, 2024, 9999)]
    written = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet", **written)
    assert cells(tmp_path / "t.parquet") == rows
