import openpyxl
import pytest

from veilmine.errors import VeilmineWarning
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.inference.tables import read_table
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource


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
    assert next(fixed_batches(TableSource(path), ["ward", "drug"])).to_pylist() == rows
