import warnings

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.private import private_baskets
from veilmine.errors import InputError, VeilmineWarning
from veilmine.io.csv import blocks
from veilmine.io.layout.exact.reading import read_exact
from veilmine.io.locations.paths import peekable
from veilmine.io.options import ReadOptions
from veilmine.io.output.writing import save_result
from veilmine.io.source import TableSource

pytestmark = pytest.mark.filterwarnings("error::veilmine.errors.VeilmineWarning")

BASKETS = [["bread", "whole milk"], ["bread"], ["bread", "eggs", "whole milk"]]
CLEAN = "whole milk,bread\nbread\neggs,bread,whole milk\n"
ONE_HOT = {"bread": [True] * 3, "eggs": [False, False, True], "whole milk": [True, False, True]}


def holds_baskets(data, options):
    return TableSource(data, options).holds_baskets()


def baskets_of(data, **options):
    batches = [
        each.rows for each in read_exact(TableSource(data, ReadOptions(**options)), baskets=True)
    ]
    assert {batch.type for batch in batches} == {pa.list_(pa.string())}
    return [sorted(basket) for batch in batches for basket in batch.to_pylist()]


@pytest.fixture
def read(tmp_path):
    def baskets(content, name="b.csv", **options):
        (tmp_path / name).write_bytes(content.encode())
        return baskets_of(tmp_path / name, baskets=True, **options)

    return baskets


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " , "),
    "padded": "whole milk,bread,\nbread,,\n,,\neggs,bread,whole milk\n,,\n",
    "blank lines": CLEAN.replace("\n", "\n \n"),
    "quoted": CLEAN.replace("whole milk", '"whole milk"'),
    "a quoted cell a line": '"whole milk,bread"\nbread\n"eggs, bread, whole milk"\n',
    "quoted semicolons": '"whole milk;bread"\n"bread"\n"eggs;bread;whole milk"\n',
    "repeats": CLEAN.replace("bread", "bread,bread "),
    "one-hot": "bread,eggs,whole milk\n1,0,1\n1,0,0\n1,1,1\n",
    "one-hot words": pd.DataFrame(ONE_HOT).to_csv(index=False),
    "spmf": "@CONVERTED_FROM_TEXT\n@ITEM=1=bread\n@ITEM=2=eggs\n@ITEM=3=whole milk\n"
    "# a, remark\n1 3\n% another\n1\n1 2 3\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_a_basket_file_as_people_save_it_reads_like_the_clean_one(read, kind):
    assert read(SAME[kind]) == BASKETS


@pytest.mark.parametrize("title", ["Till report,,\n,,\n", "# Exported: today\n", "sep=,\n"])
def test_a_title_is_skipped_and_reported(read, title):
    with pytest.warns(VeilmineWarning, match="Skipped the title"):
        assert read(title + CLEAN) == BASKETS


@pytest.mark.parametrize("first", ['"sep=;"', "sep=;", '"sep=;";;', '\ufeff"sep=;"\r'])
@pytest.mark.parametrize("options", [{}, {"separator": ";"}])
def test_the_line_that_names_the_separator_is_no_basket(read, tmp_path, first, options):
    with pytest.warns(VeilmineWarning, match="Skipped the title"):
        assert read(f"{first}\n{CLEAN.replace(',', ';')}", **options) == BASKETS
    assert private_baskets(tmp_path / "b.csv", **options) == sorted(BASKETS)


@pytest.mark.parametrize("options", [{}, {"separator": ","}])
def test_quoted_baskets_are_split_but_a_quoted_item_is_not(read, tmp_path, options):
    assert read(SAME["a quoted cell a line"], **options) == BASKETS
    assert private_baskets(tmp_path / "b.csv", **options) == sorted(BASKETS)
    assert read('"rye, dark",jam\n"rye, dark"\n', **options) == [
        ["jam", "rye, dark"],
        ["rye, dark"],
    ]


LISTED = {
    "python": pd.Series(BASKETS, name="basket").to_csv(index=False),
    "with an index": pd.Series(BASKETS, name="items").to_csv(),
    "unquoted": "".join(f"{basket}\n" for basket in BASKETS),
    "numpy": "".join(f"{np.array(basket)}\n" for basket in BASKETS),
    "sets": "".join(f'"{frozenset(basket)}"\n' for basket in BASKETS),
    "postgres": 'items\n"{bread,""whole milk""}"\n{bread}\n"{bread,eggs,""whole milk""}"\n',
    "beside an id": 'bill,items\n7,"bread,whole milk"\n8,bread\n9,"bread,eggs,whole milk"\n',
    "after a tab": "7\tbread,whole milk\n8\tbread\n9\tbread,eggs,whole milk\n",
    "letters": "bread;eggs;whole milk\nt;f;t\nt;f;f\nt;t;t\n",
    "german": "bread;eggs;whole milk\nWAHR;FALSCH;WAHR\nWAHR;FALSCH;FALSCH\nWAHR;WAHR;WAHR\n",
    "crosses": "bread,eggs,whole milk\nx,,x\nx,,\nx,x,x\n",
}


@pytest.mark.parametrize("kind", LISTED)
def test_lists_in_a_cell_and_flags_in_words_read_alike_in_any_run(read, tmp_path, kind):
    assert read(LISTED[kind]) == BASKETS
    assert private_baskets(tmp_path / "b.csv", votes=True) == sorted(BASKETS)


def test_items_that_differ_in_letter_case_are_one_unless_they_are_codes(read):
    assert read('["tea", "jam"]\n["TEA", "tea"]\n["Tea"]\n', "b.jsonl")[1:] == [["tea"]] * 2
    with pytest.warns(VeilmineWarning, match="both 'Aa' and 'AA'"):
        assert read("Aa,AA\n") == [["AA", "Aa"]]


def test_several_columns_name_a_basket_and_others_join_it():
    lines = {"who": list("aabb"), "day": [1, 2, 1, 1], "what": list("pqrs"), "shop": list("uvuu")}
    options = {"basket_id": ["who", "day"], "item": "what", "groups": ["shop"]}
    assert baskets_of(lines, **options) == [["p", "shop=u"], ["q", "shop=v"], ["r", "s", "shop=u"]]


def test_a_header_is_pointed_out(read):
    with pytest.warns(VeilmineWarning, match="skip_rows=1"):
        assert len(read("Item 1,Item 2\n" + CLEAN)) == 4
    assert read("Item 1,Item 2\n" + CLEAN, skip_rows=1) == BASKETS


@pytest.mark.parametrize("title", ["Till report for March", "Products,,", "Shop,Till"])
def test_a_title_with_no_gap_below_it_is_pointed_out(read, title):
    with pytest.warns(VeilmineWarning, match="do not recur.*skip_rows=1"):
        assert len(read(f"{title}\n{CLEAN * 5}")) == 16
    assert len(read(f"{title}\n{CLEAN * 5}", skip_rows=0)) == 16
    assert len(read("".join(f"rare {n}\n" for n in range(30)), separator=",")) == 30


def test_spaces_separate_items_where_nothing_else_does(read):
    assert read("1 3 3 4  3 \n2\n") == [["1", "3", "4"], ["2"]]
    assert read("#a b\n@c\n") == [["#a", "b"], ["@c"]]
    assert read("whole milk\ntea\n", separator=",") == [["whole milk"], ["tea"]]


def test_a_late_comma_is_not_read_as_part_of_an_item(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 11)
    with pytest.raises(InputError, match=r"comma in 'tea,jam'.*separator="):
        read("whole milk\ntea,jam\n")


def test_other_file_formats(read, tmp_path):
    assert read("\n".join(map(str, BASKETS)).replace("'", '"'), "b.jsonl") == BASKETS
    assert read('{"id": 1, "items": ["a", 2]}', "b.jsonl") == [["2", "a"]]
    pq.write_table(pa.table({"items": BASKETS}), tmp_path / "b.parquet")
    book = openpyxl.Workbook()
    for basket in BASKETS:
        book.active.append(basket)
    book.save(tmp_path / "b.xlsx")
    assert baskets_of([tmp_path / "b.parquet", tmp_path / "b.xlsx"], baskets=True) == BASKETS * 2


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "jsonl", "parquet"])
def test_written_baskets_read_back(tmp_path, extension):
    baskets = [["1", "500"], *BASKETS]
    save_result(path := tmp_path / f"b.{extension}", lambda: pa.table({"items": baskets}), None, {})
    assert holds_baskets([path], ReadOptions()) == (extension in ("jsonl", "parquet"))
    assert baskets_of(path, baskets=True) == baskets


IN_MEMORY = {
    "lists": lambda: BASKETS,
    "sets": lambda: [set(basket) for basket in BASKETS],
    "generator": lambda: (tuple(basket) for basket in BASKETS),
    "batches of lists": lambda: iter([BASKETS[:1], BASKETS[1:]]),
    "arrays": lambda: [np.array(basket) for basket in BASKETS],
    "gaps": lambda: [[*basket, None, float("nan"), " "] for basket in BASKETS],
    "series": lambda: pd.Series(BASKETS),
    "list column": lambda: pl.DataFrame({"items": BASKETS}),
    "pandas": lambda: pd.DataFrame(ONE_HOT),
    "sparse": lambda: pd.DataFrame(ONE_HOT).astype(pd.SparseDtype(bool, False)),
    "pandas chunks": lambda: (pd.DataFrame(ONE_HOT)[n : n + 2] for n in (0, 2)),
    "polars": lambda: pl.LazyFrame(ONE_HOT),
    "arrow": lambda: pa.table(ONE_HOT),
    "arrow reader": lambda: pa.table(ONE_HOT).to_reader(),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_baskets_in_memory_are_recognised_and_not_consumed(kind):
    data = peekable(IN_MEMORY[kind]())
    assert holds_baskets(data, ReadOptions())
    assert not holds_baskets(data, ReadOptions(baskets=False))
    assert baskets_of(data) == BASKETS


@pytest.mark.parametrize(
    "data", ["t.csv", ["t.csv"], [{"a": True}], {"a": [1]}, pd.DataFrame(ONE_HOT).astype(int), []]
)
def test_tables_are_not_taken_for_baskets(data):
    assert not holds_baskets(data, ReadOptions())


def test_frames_of_zeros_and_ones_or_of_names_are_baskets_on_request():
    assert baskets_of(pd.DataFrame(ONE_HOT).astype(float), baskets=True) == BASKETS
    assert (
        baskets_of(pd.DataFrame([[*b, None, None][:3] for b in BASKETS]), baskets=True) == BASKETS
    )
    with pytest.raises(InputError, match=r"'id' is not one-hot.*drop="):
        baskets_of(pd.DataFrame({"id": [7, 8, 9], **ONE_HOT}), baskets=True)


def test_parts_may_have_columns_for_different_items():
    parts = [
        pd.DataFrame({"tea": [True], "jam": [False]}),
        pa.table({"rye": [True], "tea": [True]}),
    ]
    assert baskets_of(parts) == private_baskets(parts)[::-1] == [["tea"], ["rye", "tea"]]


def test_a_sparse_frame_stays_sparse(monkeypatch):
    frame = IN_MEMORY["sparse"]()
    monkeypatch.delattr(pd.arrays.SparseArray, "to_dense")
    monkeypatch.setattr(pd.arrays.SparseArray, "__array__", None)
    assert baskets_of(frame, drop="eggs")[2] == ["bread", "whole milk"]


def test_an_empty_basket_in_a_list_counts():
    assert baskets_of([[], [1, "1"], []]) == [[], ["1"], []]


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["a", " a", "b", None])), min_size=1))
def test_a_long_table_is_grouped_whatever_its_order(pairs):
    expected = {}
    for basket, item in pairs:
        expected.setdefault(basket, set()).update([item.strip()] if item else [])
    parts = [[{"Bill": bill, "Good": good} for bill, good in pairs[n::2]] for n in (0, 1)]
    found = baskets_of([pa.Table.from_pylist(p) for p in parts if p], basket_id="bill", item="good")
    assert sorted(found) == sorted(map(sorted, expected.values()))


def test_rows_of_no_basket_are_reported():
    with pytest.warns(VeilmineWarning, match="1 row with an empty basket_id="):
        assert baskets_of({"b": [1, 1, None], "i": list("xxy")}, basket_id="b", item="i") == [["x"]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("\n\n", {}, "no baskets"),
        ("4 7:9:2 7\n4:2:2\n", {}, "SPMF's sequences or utilities"),
        ("4 -1 7 8 -1 -2\n", {}, "SPMF's sequences or utilities"),
        ("b,i\n1,x\n,y\n2,x\n", {"basket_id": "b", "item": "i"}, "fill it down"),
        ('tea,"jam\nrye\nfigs"\n', {}, "line 1: .* whole rows"),
        (CLEAN, {"drop": "bread"}, "missing="),
        ('a,"b\nc\n', {}, "line 1: a cell opens a quote"),
        ("b,i\n1,x\n", {"basket_id": "b", "item": "j"}, "'j' in item="),
        ("b,i\n1,x\n", {"basket_id": "b", "item": "B"}, "different columns"),
    ],
)
def test_bad_baskets_get_a_clear_error(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@given(st.text('a10,;"\t \n#@', max_size=30))
def test_any_text_is_baskets_or_a_clear_error(read, content):
    try:
        with warnings.catch_warnings(action="ignore"):
            found = read(content)
    except InputError as error:
        assert "b.csv" in str(error) or "drop=" in str(error)
    else:
        assert all(len(set(basket)) == len(basket) and all(basket) for basket in found)


@pytest.mark.parametrize(
    ("name", "options", "baskets", "items"),
    [
        ("groceries.csv.gz", {"baskets": True}, 9835, 169),
        ("chess.dat.gz", {"baskets": True}, 3196, 75),
        (
            "online_retail_2010-12-01.csv",
            {"basket_id": "InvoiceNo", "item": "StockCode"},
            143,
            1351,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'StockCode' has both")
def test_public_files_have_their_published_size(shared_data, name, options, baskets, items):
    found = baskets_of(shared_data / "baskets" / name, **options)
    assert (len(found), len(set().union(*found))) == (baskets, items)
