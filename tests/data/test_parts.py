import os
import tempfile

import numpy as np
import pytest

import veilmine as vm
from veilmine.cluster.parts import opened
from veilmine.data import parts
from veilmine.data.declared import declare
from veilmine.data.sums import Source, View
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.noisy_sums import LocalSums


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Five files. Each person has a row in every one, under an id that is written in two ways."""
    monkeypatch.setattr(parts, "PART_ROWS", 250)
    for at in range(5):
        rows = "".join(f"{who}{'.0' * (at % 2)},secret{who % 3}\n" for who in range(200))
        (tmp_path / f"{at}.csv").write_text(f"who,item\n{rows},nobody's\n")
    return sorted(tmp_path.glob("*.csv"))


def persons_in(part):
    reader = declare(part.rows.data, part.rows.options, "who")
    return [[who for batch in reader.read(reader.layout) for who in batch.persons.to_pylist()]]


@pytest.mark.parametrize(
    "options", [{}, {"baskets": True}, {"basket_id": "who", "item": "item"}], ids=str
)
def test_a_person_lies_in_one_part_and_no_file_has_a_name(files, tmp_path, monkeypatch, options):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", os.fspath(scratch))
    source = parts.in_parts(Source(files, ReadOptions(**options), "who"), private=True)
    held = source.parts.added(persons_in, list.__add__)
    assert len(held) >= 4 and not list(scratch.iterdir())
    assert sum(len(set(each) - {None}) for each in held) == 200
    assert sum(map(len, held)) == (200 if "item" in options else 1005)


def test_rows_that_cannot_be_kept_are_an_error_before_any_charge(files, tmp_path, monkeypatch):
    ledger = vm.Ledger.create(tmp_path / "ledger", epsilon=2, delta=1e-9)
    monkeypatch.setattr(tempfile, "tempdir", os.fspath(tmp_path / "absent"))
    with pytest.raises(vm.InputError, match="TMPDIR"):
        vm.learn(files, person="who", epsilon=1, ledger=ledger)
    assert not ledger.describe()["charges"]


class Quoting(View):
    def apply(self, units):
        reader = declare(units.data, units.options, "who")
        return np.float64(next(reader.read(reader.layout)).rows["item"][0].as_py())


def test_a_workers_error_shows_no_row(files):
    frame = pytest.importorskip("dask.dataframe").read_csv(files, dtype=str)
    with (
        opened(Source(frame, ReadOptions(), "who"), None, private=True) as source,
        pytest.raises(vm.RefusedError, match="ValueError") as caught,
    ):
        LocalSums.of(source, None).view(Quoting())
    assert "secret" not in repr([caught.value, caught.value.__context__, caught.value.__cause__])
