"""Baskets by the fixed grammar, with public items and without."""

import pandas as pd
import pytest

from tests.io.private import private_baskets as baskets
from veilmine.data.declared import holds_baskets
from veilmine.errors import InputError
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource


@pytest.mark.parametrize("items", [None, ["jam", "green tea"]])
@pytest.mark.parametrize(
    "content",
    [
        "# Sales\ngreen tea, jam,\n\ngreen tea\n",
        '"sep=;"\n"jam";"green tea"\ngreen tea;\n',
        'items\n"jam, green tea"\ngreen tea\n',
        "@CONVERTED_FROM_TEXT\n@ITEM=1=jam\n@ITEM=2=green tea\n1 2\n2\n",
        '{"jam": true, "green tea": 1}\n{"jam": 0, "green tea": 1}\n',
    ],
)
def test_layouts(tmp_path, content, items):
    (tmp_path / "b.txt").write_text(content)
    assert baskets(tmp_path / "b.txt", items) == [["green tea"], ["green tea", "jam"]]


def test_a_one_hot_header_is_a_basket_unless_columns_are_named(tmp_path):
    (path := tmp_path / "b.csv").write_text("jam,tea\n0,1\n3,0\n")
    assert baskets(path, ["jam", "tea"]) == [["jam"], ["jam", "tea"], ["tea"]]
    assert baskets(path, ["jam", "tea"], columns=["jam", "tea"]) == [["jam"], ["tea"]]


def test_public_items_tell_a_separator_from_a_mark_in_a_name(tmp_path):
    (path := tmp_path / "b.csv").write_text("a|b,tea\na|b\n")
    assert baskets(path, ["a|b", "tea"]) == [["a|b"], ["a|b", "tea"]]


@pytest.mark.parametrize("kind", [bool, object, "boolean", "Sparse[bool]", int])
def test_one_hot_frames(kind):
    frame = pd.DataFrame({"jam": [True, False, False], "tea": [True, True, False]}).astype(kind)
    assert baskets(frame, ["jam", "tea"]) == [[], ["jam", "tea"], ["tea"]]


@pytest.mark.parametrize("rows", [[], [["tea"]], [{"item": "tea"}, ["tea"]], [None]])
def test_the_schema_tells_baskets_from_a_table_whatever_the_rows(rows):
    source = TableSource(rows)
    assert holds_baskets(source, ["item"], 1)
    assert not holds_baskets(source, ["colour", "size"], 2)
    with pytest.raises(InputError, match="a column or the items of baskets"):
        holds_baskets(source, ["colour"], 1)
    assert not holds_baskets(TableSource(rows, ReadOptions(columns="colour")), ["colour"], 1)
