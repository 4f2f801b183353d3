"""A model, and what is mined exactly, hold no rows when they are pickled or copied."""

import copy
import pickle

import pandas as pd
import pytest

import veilmine as vm
from tests.density import naive

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")

GUESTS = naive.random_table(8, [3, 4], 300).assign(name=[f"Guest {n}" for n in range(300)])


def streamed(*, singly):
    model = vm.Model()
    for part in GUESTS.to_dict("records") if singly else (GUESTS[:5], GUESTS[5:]):
        (model.learn_one if singly else model.learn_many)(part)
    return model


MAKERS = {
    "learn": lambda: vm.learn(GUESTS),
    "learn_many": lambda: streamed(singly=False),
    "learn_one": lambda: streamed(singly=True),
    "update": lambda: vm.learn(GUESTS[200:], update=vm.learn(GUESTS[:200])),
    "merge": lambda: vm.merge([streamed(singly=True)]),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_no_pickle_or_copy_of_a_model_holds_a_row(maker, tmp_path):
    model = MAKERS[maker]()
    pickled = pickle.dumps(model)
    assert b"Guest" not in pickled
    twins = [pickle.loads(pickled), copy.copy(model), copy.deepcopy(model)]
    for twin in twins + [model] * (not maker.startswith("learn_")):
        assert b"Guest" not in pickle.dumps((twin._stream, twin._single_rows))
        assert twin._stream.buffer == ()
        assert naive.file_bytes(twin, tmp_path) == naive.file_bytes(model, tmp_path)
    twins[1].learn_one(GUESTS.iloc[0].to_dict())
    assert (model.rows, twins[1].rows) == (300, 301)


@pytest.mark.slow
def test_a_model_learned_on_dask_holds_no_rows(cluster_address, tmp_path):
    GUESTS.to_csv(tmp_path / "guests.csv", index=False)
    model = vm.learn(
        tmp_path / "guests.csv", scheduler=cluster_address, update=streamed(singly=True)
    )
    assert model.rows == 600
    assert b"Guest" not in pickle.dumps(model._stream)


def test_a_small_update_with_varied_values_keeps_its_column():
    table = pd.DataFrame({"town": [f"t{n}" for n in range(40)] * 20, "kind": "a"})
    model = vm.learn(table)
    model.learn_many(table[:30])
    assert (model.columns, model.rows) == (("town", "kind"), 830)
    assert vm.learn(GUESTS[5:], update=vm.learn(GUESTS[:5])).columns == ("c0", "c1")


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("apriori", {}),
        ("apriori", {"kind": "maximal"}),
        ("apriori", {"target": "c0"}),
        ("moment", {"kind": "closed"}),
    ],
)
def test_pickled_exact_results_hold_no_rows(method, options):
    found = vm.frequent_itemsets(GUESTS, method=method, min_support=0.05, **options)
    for result in (found, vm.association_rules(found, min_confidence=0.1)):
        pickled = pickle.dumps(result)
        assert not [word for word in (b"Guest", b"Bitsets", b"DenseRows") if word in pickled]
        assert list(pickle.loads(pickled)) == list(result)


def test_rules_of_a_copy_that_lacks_subsets_name_the_way():
    found = vm.frequent_itemsets([["a", "b"]] * 9, method="apriori", kind="maximal", min_count=2)
    with pytest.raises(vm.InputError, match="on the original"):
        vm.association_rules(copy.deepcopy(found))
