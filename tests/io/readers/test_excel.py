import re
from zipfile import ZipFile

import openpyxl
import pytest

from tests.io.private import written_batches
from tests.io.stores import cells, private_cells
from veilmine.errors import InputError, VeilmineWarning
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.options import ReadOptions


@pytest.mark.parametrize("cell", ["XFD1", "XFD2", "ZZ4"])
def test_a_far_note_does_not_widen_the_table(tmp_path, cell):
    rows = [{"ward": "AB"[n % 2], "drug": "xyz"[n % 3]} for n in range(6)]
    book = openpyxl.Workbook()
    for row in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append(list(row))
    book.active[cell] = "ask Finance"
    book.save(path := tmp_path / "t.xlsx")
    with pytest.warns(VeilmineWarning, match=f"Left out cell {cell} "):
        (batch,) = read_table(path, ReadOptions())
    assert batch.to_pylist() == rows
    assert written_batches(path, ["ward", "drug"])[0].to_pylist() == rows


def saved(folder, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for each in merged:
        book.active.merge_cells(each)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


@pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
def test_a_merged_cell_counts_in_each_of_its_places_and_a_title_in_none(tmp_path):
    rows = [["Ward rounds"], ["ward", "am", "pm"], ["A", "x", "y"], [None, "off"], ["B", "z", "z"]]
    path = saved(tmp_path, rows, "A1:C1", "A3:A4", "B4:C4")
    expected = [["A", "x", "y"], ["A", "off", "off"], ["B", "z", "z"]]
    assert [list(row.values()) for row in cells(path)] == expected
    assert private_cells(path, rows[1]) == cells(path)


@pytest.mark.parametrize(
    ("kind", "result", "read"),
    [("", "", None), ("", "0", None), ("", "6", ["6"]), (' t="str"', "", [None])],
)
def test_a_formula_is_read_by_its_saved_result_or_refused(tmp_path, kind, result, read):
    with ZipFile(path := saved(tmp_path, [["a", "b"], [3, "=A2*2"]])) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    with ZipFile(path, "w") as book:
        for name, xml in parts.items():
            cell = f'<c r="B2"{kind}><f>A2*2</f><v>{result}</v></c>'
            book.writestr(name, re.sub(r'<c r="B2".*?</c>', cell, xml) if result or kind else xml)
    if read is None:
        with pytest.raises(InputError, match=r"cell B2 .* no saved result"):
            cells(path)
    else:
        assert [row["b"] for row in cells(path)] == read
