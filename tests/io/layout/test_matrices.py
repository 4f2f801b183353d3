"""A matrix of flags or quantities is never read as lists of items."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.io.layout.test_exact_baskets import baskets_of
from tests.io.private import private_baskets
from veilmine.errors import InputError, VeilmineWarning

COUNTS = pd.DataFrame({"oats": [3, 0, 1, 0, 2], "figs": [0, 2, 1, 0, 2], "salt": [1, 1, 0, 4, 0]})
HELD = [["oats", "salt"], ["figs", "salt"], ["figs", "oats"], ["salt"], ["figs", "oats"]]
FLAGS = COUNTS.clip(upper=1)
SAVE = {
    "m.csv": lambda frame, path: frame.to_csv(path, index=False),
    "gaps.csv": lambda frame, path: frame.where(frame > 0).to_csv(path, index=False, sep=";"),
    "halves.csv": lambda frame, path: (frame / 2).to_csv(path, index=False),
    "m.txt": lambda frame, path: frame.to_csv(path, index=False, sep=" "),
    "m.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "m.parquet": lambda frame, path: frame.to_parquet(path),
    "m.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVE)
def test_quantities_in_a_file(tmp_path, name):
    SAVE[name](COUNTS, path := tmp_path / name)
    with pytest.warns(VeilmineWarning, match="'oats', 'figs', 'salt' as quantities"):
        assert baskets_of(path, baskets=True) == HELD
    for items in (None, list(COUNTS), [*COUNTS, "7"]):
        assert private_baskets(path, items, columns=list(COUNTS)) == sorted(HELD)


@pytest.mark.filterwarnings("ignore:Read .* as quantities")
@pytest.mark.parametrize(
    "data", [COUNTS, COUNTS / 4, pl.DataFrame(COUNTS.to_dict("list")), COUNTS.to_dict("records")]
)
def test_quantities_in_memory(data):
    assert baskets_of(data, baskets=True) == HELD
    assert private_baskets(data) == sorted(HELD)


@pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{FLAGS.to_csv(index=False)}```\n",
        f"Bought,,\n{FLAGS.to_csv(index=False)}",
        FLAGS.astype(float).to_csv(index=False, float_format="%.3e"),
        FLAGS.map(["No", "Yes"].__getitem__).to_csv(index=False),
    ],
)
def test_flags_as_they_are_saved(tmp_path, text):
    (path := tmp_path / "m.csv").write_text(text)
    assert baskets_of(path, baskets=True) == HELD


@pytest.mark.parametrize("odd", [range(11, 16), "checked", [0, 1, -1, 0, 1]])
def test_a_column_that_is_no_quantity_is_refused_by_name(tmp_path, odd):
    FLAGS.assign(odd=odd).to_csv(path := tmp_path / "m.csv", index=False)
    with pytest.raises(InputError, match="'odd' is not one-hot"):
        baskets_of(path, baskets=True)
    assert baskets_of(path, baskets=True, drop="odd") == HELD


@pytest.mark.filterwarnings("ignore:Read .* as quantities")
@pytest.mark.parametrize("matrix", [FLAGS, COUNTS])
def test_a_matrix_without_names(tmp_path, matrix):
    rows, path = matrix.to_numpy(), tmp_path / "m.txt"
    np.savetxt(path, rows, fmt="%d")
    for data in (path, rows.tolist(), pd.Series(list(rows))):
        with pytest.raises(InputError, match="matrix of flags or quantities"):
            baskets_of(data, baskets=True)
    assert baskets_of(rows, baskets=True)[:2] == [["c1", "c3"], ["c2", "c3"]]
    assert baskets_of(path, baskets=True, header=False) == baskets_of(rows, baskets=True)
    assert baskets_of(path, baskets=True, skip_rows=0)[2] == ["0", "1"]


@pytest.mark.filterwarnings("ignore:The first row")
def test_a_row_of_units_does_not_turn_flags_into_items(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        FLAGS.to_csv(index=False).replace("\n", "\nkg,kg,g\n", 1)
    )
    with pytest.raises(InputError, match="'oats' is not one-hot"):
        baskets_of(path, baskets=True)


def test_numbered_items_stay_items(tmp_path):
    rows = [[0, 12, 31], [12, 14, 31], [0, 14, 15], [12, 15, 31]]
    named = pd.DataFrame(rows, columns=["Item 1", "Item 2", "Item 3"])
    named.to_csv(path := tmp_path / "b.csv", index=False)
    for data in (rows, np.array(rows), pd.DataFrame(rows), named, path):
        assert baskets_of(data, baskets=True) == [list(map(str, row)) for row in rows]
