import pyarrow as pa
import pytest

from tests.io.stores import cells, itemsets, private_cells, survey
from veilmine.errors import InputError

each_layout = pytest.mark.parametrize("layout", [pa.ipc.new_file, pa.ipc.new_stream])


def saved(path, table, layout=pa.ipc.new_file):
    with layout(path, table.schema) as file:
        file.write_table(table, 100)
    return path


@each_layout
def test_gives_the_itemsets_of_its_csv(tmp_path, layout):
    survey().to_csv(tmp_path / "t.csv", index=False)
    path = saved(tmp_path / "t.arrow", pa.table(survey()), layout)
    assert itemsets(path) == itemsets(tmp_path / "t.csv")
    assert private_cells(path, ["kids"]) == cells(path, columns="kids")


def test_a_column_of_lists_is_baskets(tmp_path):
    baskets = [["tea", "jam"], ["tea"]]
    assert itemsets(saved(tmp_path / "b.feather", pa.table({"b": baskets}))) == itemsets(baskets)


@each_layout
@pytest.mark.parametrize("kept", [0, 3, 2000, -8])
def test_a_cut_off_file_is_refused(tmp_path, layout, kept):
    path = saved(tmp_path / "t.feather", pa.table(survey()), layout)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut off"):
        cells(path)
