import json

import pytest

import veilmine as vm
from veilmine.density.guarantee import derive_guarantee, root_guarantee
from veilmine.density.model import model_of
from veilmine.density.settings import Settings

ROWS = [{"a": "xy"[i % 2], "b": "pqr"[i % 3], "ill": "ny"[i % 4 == 0]} for i in range(240)]


@pytest.fixture(scope="module")
def release():
    return vm.protect(vm.learn(ROWS), sensitive="ill", t=0.3)


def test_a_guarantee_is_a_plain_dict_that_keeps_unknown_keys(release, tmp_path):
    stated = {**release.guarantee, "later": [1]}
    model_of(release.density, Settings(), guarantee=stated).save(tmp_path / "r.vmine")
    loaded = vm.load(tmp_path / "r.vmine")
    assert json.loads(json.dumps(loaded.describe()))["guarantee"] == stated
    assert vm.audit(loaded)["guarantee"] == vm.frequent_itemsets(loaded).guarantee == stated
    assert root_guarantee(loaded.marginal(drop=["a"]).marginal(drop=["b"]).guarantee) == stated


@pytest.mark.parametrize("damage", [{"t": "low"}, {"sensitive": "ill"}, {"order": [1]}])
def test_a_damaged_guarantee_is_refused(release, damage):
    stated = {**release.guarantee, **damage}
    with pytest.raises(vm.InputError, match="damaged"):
        vm.audit(model_of(release.density, Settings(), guarantee=stated))
    with pytest.raises(vm.InputError, match="damaged"):
        root_guarantee(derive_guarantee(stated))
