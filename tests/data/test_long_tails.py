import zipfile

import pytest

import veilmine as vm
from tests.data.test_times import counts

pytestmark = pytest.mark.filterwarnings("ignore:Column 'code' has")


def codes(rare, start=0):
    head = ["I10"] * (rare // 2) + ["E11"] * (rare // 4) + ["J45"] * (rare // 4)
    return {"code": head + [f"RARE{n}" for n in range(start, start + rare)], "x": ["a"] * 2 * rare}


@pytest.mark.parametrize("categorical", [(), "code"])
def test_frequent_codes_are_items_and_the_rest_are_pooled(categorical):
    with pytest.warns(UserWarning, match="50% of its cells, are pooled"):
        found = counts(codes(6000), categorical=categorical)
    assert found == {"E11": 1500, "I10": 3000, "J45": 1500, "(other)": 6000}


def test_updates_and_merges_pool_too_and_store_no_rare_code(tmp_path):
    vm.learn(codes(1000), buffer_rows=2000).save(tmp_path / "m.vmine")
    model = vm.load(tmp_path / "m.vmine")
    model.learn_many({"code": ["U07"] * 200 + [f"RARE-{n}" for n in range(800)], "x": ["a"] * 1000})
    model = vm.merge([model, vm.learn(codes(1000, 5000))])
    for item, rows in {"I10": 1000, "U07": 200, "(other)": 2800}.items():
        assert model.probability(f"code={item}") == pytest.approx(rows / 5000, abs=0.005)
    model.save(tmp_path / "m.vmine")
    assert b"RARE" not in zipfile.ZipFile(tmp_path / "m.vmine").read("model.json")


@pytest.mark.parametrize("name", ["patient_id", "surname"])
def test_ids_and_names_are_left_out_even_if_some_are_frequent(name):
    with pytest.warns(UserWarning, match="names or ids"):
        assert counts({name: codes(1000)["code"], "x": ["a"] * 2000}) == {"a": 2000}


def test_postcodes_cut_into_ranges_get_a_warning():
    with pytest.warns(UserWarning, match="suggests ids or codes"):
        counts({"zip": [10115 + 37 * n for n in range(50)] * 10})


def test_one_heavy_row_does_not_make_its_code_an_item():
    model = vm.learn(codes(1000) | {"w": [1.0] * 1999 + [45.0]}, row_weight="w", chains=1)
    assert model.density.domain.columns[0].labels == ("E11", "I10", "J45", "(other)")
