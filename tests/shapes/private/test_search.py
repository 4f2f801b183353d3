"""Private shapes as users ask for them. Budgets are large, so that noise cannot fail a test."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import veilmine as vm


def bump(size, at):
    return 1 + 3 * np.exp(-((((np.arange(size) + 0.5) * 24 / size - at) / 2) ** 2))


def meters(size=24, count=40):
    """Three meters in four peak in the morning. The others peak at night, for thrice as long."""
    random, tables = np.random.default_rng(0), []
    for n in range(count):
        values = np.tile(bump(size, 7), 4) if n % 4 else np.tile(2 * bump(size, 19), 12)
        values = values + random.normal(0, 0.03, len(values))
        step = np.timedelta64(1440 // size, "m")
        times = np.datetime64("2024-01-01", "s") + np.arange(len(values)) * step
        columns = {"id": [f"m{n}"] * len(values), "time": times, "kwh": values, "gas": 9 - values}
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def private(data, **options):
    asked = {"window": "1d", "series_id": "id", "value": "kwh", "epsilon": 5000}
    return vm.find_shapes(data, **asked | options)


@pytest.mark.parametrize(("size", "normalize"), [(24, "window"), (96, "global"), (48, "series")])
def test_curves_in_the_datas_units_with_shares_of_series(size, normalize):
    found = private(meters(size), privacy_unit="series", bounds=(0, 10), normalize=normalize)
    assert [each.share for each in found] == pytest.approx([0.75, 0.25], abs=0.03)
    assert found[0].shape == pytest.approx(bump(size, 7), abs=0.8)
    assert found[1].shape == pytest.approx(2 * bump(size, 19), abs=0.8)
    assert (found.windows, found.series) == (None, pytest.approx(40, abs=1))
    assert "average series" in found.protection


def test_windows_as_units_share_windows_and_hide_the_rest():
    found = private(meters(), privacy_unit="window").to_dict()
    assert found["windows"] == pytest.approx(240, abs=1)
    assert found["unusual"] is None
    assert len(found["patterns"]) == 2
    for each in found["patterns"]:
        assert each["share_low"] < each["share"] < each["share_high"]
        assert each["share"] == pytest.approx(0.5, abs=0.01)
        assert each["shape"] is each["occurrences"] is each["series"] is None


def test_several_variables_make_one_shape():
    found = private(meters(), value=["kwh", "gas"], privacy_unit="series", top=2)
    form = (bump(24, 7) - bump(24, 7).mean()) / bump(24, 7).std()
    assert found.variables == ("kwh", "gas")
    assert found[0].form == pytest.approx([*form, *-form], abs=0.1)


def test_windows_by_position_and_their_cap():
    series = [np.concatenate([bump(24, 7), *[bump(24, 19)] * 3])] * 30
    found = vm.find_shapes(series, window=24, epsilon=5000, privacy_unit="series", max_windows=2)
    assert [each.share for each in found] == pytest.approx([0.5, 0.5], abs=0.03)


def test_no_rows_give_no_shape(monkeypatch):
    monkeypatch.setattr("veilmine.shapes.private.learner._PLAIN", 8)
    found = private(meters().slice(0, 0), epsilon=1)
    assert not found.patterns
    assert "No shape rose above the noise" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": "1h"}, "side by side"),
        ({"normalize": "series", "privacy_unit": "window"}, "cannot take normalize"),
        ({"normalize": "global"}, "public bounds"),
        ({"max_windows": 3, "privacy_unit": "window"}, "cannot take max_windows"),
        ({"offset": 3, "privacy_unit": "series"}, "Leave out offset"),
        ({"window": 10**6}, "at most 16,384"),
        ({"privacy_unit": "row"}, "'window' or 'series'"),
        ({"epsilon": None, "privacy_unit": "series"}, "Add epsilon"),
    ],
)
def test_what_would_break_the_guarantee_is_refused(options, message):
    with pytest.raises(vm.InputError, match=message):
        private(meters(count=2), **options)


def test_the_command_charges_the_ledger(veilmine, tmp_path):
    pyarrow.csv.write_csv(meters(), tmp_path / "m.csv")
    veilmine("ledger create m.ledger --epsilon 600 --delta 1e-9")
    line = "shapes m.csv --window 1d --series-id id --value kwh --epsilon 500 --ledger m.ledger"
    veilmine(f"{line} --unusual", code=2)
    veilmine(f"{line} -o out.json")
    assert json.loads((tmp_path / "out.json").read_text())["guarantee"]["unit"] == "series"
    veilmine(line, code=3)
