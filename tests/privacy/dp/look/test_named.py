"""A wrong name in an option stops a private run while it still has its budget."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.privacy.dp.test_release import few_particles  # noqa: F401
from veilmine.errors import InputError
from veilmine.privacy.dp.look.named import TARGET, Named, refuse_misspelled

RNG, SIZE = np.random.default_rng(0), 12_000
TABLE = pd.DataFrame(
    {
        "ward": RNG.choice(["north", "south"], SIZE),
        "age": RNG.integers(18, 90, SIZE),
        "died": RNG.choice(["yes", "no"], SIZE, p=[0.2, 0.8]),
        "name": RNG.choice(["Ada", "Bo"], SIZE),
    }
)
BASKETS = [["whole milk", "bread"][: 1 + at % 2] + ["jam"] * (at < 300) for at in range(6000)]
LINES = pd.DataFrame(
    {"id": np.arange(SIZE) // 2, "item": ["milk", "tea"] * 6000, "store": [*"aabb"] * 3000}
)
IN_LINES = {"basket_id": "id", "item": "item"}


@pytest.mark.parametrize(
    ("data", "options", "said", "charges"),
    [
        (TABLE, {"given": "wrad=north"}, "Did you mean 'ward'", 0),
        (TABLE, {"given": {"wrad": "north"}}, "Did you mean 'ward'", 0),
        (TABLE, {"with_items": "wrad"}, "Did you mean 'ward'", 0),
        (TABLE, {"given": "age>=old"}, "needs two numbers", 0),
        (TABLE, {"target": "died!=no"}, "a value or a range", 0),
        (TABLE, {"target": "died", "adjust": "died"}, "cannot be adjusted", 0),
        (TABLE, {"target": "died=yse"}, "Did you mean 'yes'", 1),
        (TABLE, {"target": "died=1"}, "Did you mean 'yes'", 1),
        (TABLE, {"target": "ward=yes"}, "Did you mean '[ns]o.th' or", 1),
        (TABLE, {"with_items": "ward=nrth"}, "Did you mean 'north'", 1),
        (TABLE, {"given": "ward=east@0.3"}, "There are: 'north', 'south'", 1),
        (TABLE, {"given": "age=old"}, "Unknown value of 'age'", 1),
        (TABLE, {"given": "ward>3"}, "holds no numbers", 1),
        (TABLE, {"given": "name=Ada"}, "No value of 'name'", 1),
        (BASKETS, {"baskets": True, "target": "milk"}, "There are: .*'whole milk'", 1),
        (BASKETS, {"baskets": True, "given": "!braed"}, "Did you mean 'bread'", 1),
        (LINES.to_dict("records"), {**IN_LINES, "target": "mlk"}, "Did you mean 'milk'", 1),
        (LINES, {**IN_LINES, "target": "store=c"}, "Did you mean 'store=", 1),
        (LINES, {**IN_LINES, "target": "milk", "adjust": "shop"}, "'shop' in adjust", 1),
    ],
)
def test_a_wrong_name_costs_a_tenth_at_most(tmp_path, data, options, said, charges):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1)
    with pytest.raises(InputError, match=said):
        vm.association_rules(data, epsilon=1, privacy_unit="row", ledger=ledger, **options)
    described = ledger.describe()
    assert len(described["charges"]) == charges and described["epsilon_left"] > 0.93


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("yes", ["no"]),
        ("1", ["0"]),
        ("Y", ["-"]),
        ("N", ["0", "1", "2", "3"]),
        ("atypical", ["typical"]),
        ("female", ["male"]),
        ("stage III", ["stage II", "stage I"]),
        ("HepB", ["HepA"]),
        ("type a flu", ["type b flu"]),
        ("C51.1", ["C15.1"]),
        ("AB-", ["AB+", "A-"]),
        ("invalid", ["negative", "positive"]),
    ],
)
def test_a_rare_value_is_no_slip_for_its_neighbours(rare, common):
    refuse_misspelled(Named(TARGET, "", "c", "=", rare), common)
    with pytest.raises(InputError, match="Did you mean 'dead'"):
        refuse_misspelled(Named(TARGET, "", "c", "=", "ded"), [*common, "dead"])


@pytest.mark.parametrize("privacy", [{}, {"epsilon": 2, "privacy_unit": "row"}])
def test_a_mark_of_the_unknown_is_an_outcome_if_it_is_named(privacy):
    own = (TABLE.ward == "north") & (TABLE.age < 60)
    data = TABLE[["ward"]].assign(
        region=np.where(own, "NA", TABLE.died.map({"yes": "EU", "no": "AS"}))
    )
    (rule,) = vm.association_rules(data, target="region=NA", **privacy)
    assert rule.confidence == pytest.approx(own.sum() / (TABLE.ward == "north").sum(), abs=0.02)


def test_a_named_item_needs_no_threshold():
    found = vm.frequent_itemsets(
        BASKETS, baskets=True, epsilon=1, privacy_unit="basket", with_items="jam", max_len=1
    )
    assert found[0].support == pytest.approx(0.05, abs=0.015)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(("target", "edges"), [("age>64", {65}), ("age=[30,50)", {30, 50})])
def test_any_range_can_be_the_target(target, edges):
    release = vm.learn(TABLE[["age", "ward"]], epsilon=1, privacy_unit="row", target=target)
    assert {*release.density.domain.columns[0].bins.edges} == edges


def test_pooled_values_are_no_outcome_unless_they_are_named():
    rare = (TABLE.ward == "north") & (TABLE.died == "no")
    data = TABLE[["ward"]].assign(end=TABLE.died.mask(rare, TABLE.index.map("own {}".format)))
    release = vm.learn(data, epsilon=2, privacy_unit="row", target="end")
    assert [[*rule.consequents] for rule in vm.association_rules(release, target="end")] == [
        ["end=no"]
    ]
    assert len(vm.association_rules(release, target="end=(other)")) == 1
