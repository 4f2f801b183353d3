"""`--row-weight`, against NumPy and against repeated rows."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm


def survey(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    poor = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "poor": np.where(poor, "yes", "no"),
            "area": np.where(rng.random(rows) < 0.3 + 0.4 * poor, "town", "land"),
            "age": rng.integers(0, 90, rows),
            "w": rng.integers(1, 4, rows) * (1 + 2 * poor),
        }
    )


DATA = survey()


def share(data, flags):
    return np.average(flags, weights=data.w)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def supports(data, **options):
    return dict(vm.frequent_itemsets(data, min_support=0.02, **options))


@pytest.mark.parametrize("method", [{}, {"method": "apriori"}])
def test_whole_weights_give_the_supports_of_repeated_rows(method):
    data = DATA.assign(w=DATA.w * (DATA.index % 7 > 0))
    repeated = data.loc[data.index.repeat(data.w)].drop(columns="w")
    assert supports(data, row_weight="W", **method) == supports(repeated, **method)


def test_fractions_match_numpy_and_intervals_go_by_effective_rows():
    data = DATA.assign(w=DATA.w * np.random.default_rng(1).lognormal(size=len(DATA)))
    options = {"row_weight": "w", "columns": ["poor"], "intervals": True, "method": "apriori"}
    found = vm.frequent_itemsets(data, **options)
    told = found.to_dict()
    poor = next(each for each in told["itemsets"] if each["items"] == ["poor=yes"])
    p = share(data, data.poor == "yes")
    assert poor["support"] == pytest.approx(p, abs=1e-11)
    assert poor["count"] == pytest.approx(p * data.w.sum())
    width = 2 * 1.96 * np.sqrt(p * (1 - p) / kish(data.w))
    assert poor["support_high"] - poor["support_low"] == pytest.approx(width, rel=0.05)
    assert told["rows"] == len(data)
    assert "Weighted by w" in str(found)
    town = vm.frequent_itemsets(data, row_weight="w", given="area=town").to_dict()["weighted"]
    assert town["effective_rows"] == pytest.approx(kish(data.w[data.area == "town"]))


@pytest.mark.parametrize("method", ["apriori", "ison"])
@pytest.mark.parametrize("scale", [1e-7, 1234.567])
def test_scaling_the_weights_changes_nothing(method, scale):
    options = {"row_weight": "w", "intervals": True, "method": method, "min_confidence": 0.6}
    first, second = (
        vm.association_rules(DATA.assign(w=DATA.w * each), min_support=0.05, **options).to_pandas()
        for each in (1, scale)
    )
    assert len(first) > 3
    pd.testing.assert_frame_equal(first, second, rtol=1e-6)


def test_a_support_at_the_threshold_survives_rounding():
    data = {"x": list("abbcccdddd"), "w": [0.1] * 10}
    for size in range(1, 5):
        assert len(vm.frequent_itemsets(data, row_weight="w", min_support=size / 10)) == 5 - size


def test_ids_are_told_by_rows():
    data = DATA.assign(name=[f"n{n}" for n in DATA.index], w=DATA.w * 1000)
    with pytest.warns(vm.VeilmineWarning, match="names or ids: 'name'"):
        assert vm.learn(data, row_weight="w").columns == ("poor", "area", "age")


def test_updates_and_merges_count_parts_by_their_weight(tmp_path):
    other = survey(seed=1).query("poor == 'yes'").assign(w=20.5)
    both = pd.concat([DATA, other])
    vm.learn(DATA, row_weight="w").save(tmp_path / "m.vmine")
    single = vm.load(tmp_path / "m.vmine")
    single.learn_many(other[:-2])
    for row in other[-2:].to_dict("records"):
        single.learn_one(row)
    for model in (
        single,
        vm.learn(other, update=tmp_path / "m.vmine"),
        vm.merge([tmp_path / "m.vmine", vm.learn(other, row_weight="w")]),
        vm.learn(both, row_weight="w", buffer_rows=700),
    ):
        expected = share(both, both.poor == "yes")
        assert model.probability("poor=yes") == pytest.approx(expected, abs=0.005)
        assert model.rows == len(both)
        assert model.density.rows == pytest.approx(kish(both.w))


def test_a_half_life_multiplies_the_weights():
    model = vm.learn(DATA, row_weight="w", half_life=300, buffer_rows=800)
    aged = DATA.assign(w=DATA.w * 0.5 ** (DATA.index[::-1].to_numpy() / 300))
    assert model.probability("poor=yes") == pytest.approx(share(aged, aged.poor == "yes"), abs=5e-3)


def test_weighted_and_unweighted_rows_never_mix():
    weighted, plain = vm.learn(DATA, row_weight="w"), vm.learn(DATA, drop="w")
    for mix in (
        lambda: vm.merge([plain, weighted]),
        lambda: vm.learn(DATA, update=plain, row_weight="w"),
        lambda: vm.learn(DATA, update=weighted, row_weight="age"),
        lambda: vm.learn(DATA.drop(columns="w"), update=weighted),
        lambda: vm.frequent_itemsets(plain, row_weight="w"),
    ):
        with pytest.raises(vm.InputError, match=r"row.weight"):
            mix()


def test_a_group_is_sized_in_effective_rows():
    model = vm.learn(DATA, row_weight="w")
    with pytest.raises(vm.InputError, match="effective rows"):
        vm.protect(model, sensitive="poor", t=0.2, min_group=1900)
    assert "weighted by w" in vm.protect(model, sensitive="poor", t=0.2).guarantee["summary"]


@pytest.mark.parametrize("cell", ["", "-1", "heavy", "inf", "1e200"])
def test_a_bad_weight_names_its_line(tmp_path, cell):
    (tmp_path / "a.csv").write_text("x,w\na,1\nb,2\n")
    (tmp_path / "b.csv").write_text(f"x,w\na,1\nb,2\na,{cell}\nb,1\n")
    with pytest.raises(vm.InputError, match=r"b\.csv, line 4"):
        vm.learn([tmp_path / "a.csv", tmp_path / "b.csv"], row_weight="w")


def test_decimal_commas_are_weights(tmp_path):
    (tmp_path / "a.csv").write_text("x;w\na;0,5\nb;1,5\n")
    assert supports(tmp_path / "a.csv", row_weight="w") == {("x=a",): 0.25, ("x=b",): 0.75}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("tea,jam,w\n1,1,1.5\n1,0,0.5\n0,1,0\n", {"baskets": True}),
        ('items,w\n"tea,jam",3\ntea,1\n', {"baskets": True}),
        ("b,i,w\n7,tea,3\n9,jam,0\n8,tea,1\n7,jam,3\n", {"basket_id": "b", "item": "i"}),
    ],
)
def test_baskets_with_columns(tmp_path, text, options):
    (tmp_path / "b.csv").write_text(text)
    found = supports(tmp_path / "b.csv", row_weight="w", **options)
    assert found == {("tea",): 1, ("jam",): 0.75, ("jam", "tea"): 0.75}
    model = vm.learn(tmp_path / "b.csv", row_weight="w", **options)
    assert model.probability("jam") == pytest.approx(0.75, abs=0.1)


def test_confirm_counts_by_weight_and_by_person():
    rules = vm.association_rules(DATA, row_weight="w", min_confidence=0.6, intervals=True)
    people = DATA.assign(who=DATA.index)
    for options in ({"drop": "who"}, {"person": "who"}):
        again = vm.confirm(rules, people, row_weight="w", **options)
        assert again.rows == len(DATA)
        for name, slack in (("support", 1e-9), ("support_low", 0.02)):
            assert list(again.to_pandas()[name]) == pytest.approx(
                list(rules.to_pandas()[name]), abs=slack
            )


def test_evaluate_scores_against_weighted_counts():
    with pytest.warns(vm.VeilmineWarning, match="Left out moment"):
        found = vm.evaluate(iter([DATA]), row_weight="w", min_support=0.1)
    assert found.to_dict()["weighted"]["total"] == DATA.w.sum()
    assert min(score.tpr for score in found if score.method == "ison") > 0.9


@pytest.mark.parametrize(
    "call",
    [
        lambda: supports(DATA, row_weight="weight"),
        lambda: supports(DATA, row_weight="weight", columns=["poor"]),
        lambda: supports(DATA.assign(w=0), row_weight="w"),
        lambda: supports(DATA.assign(w=0), row_weight="w", method="apriori"),
        lambda: supports(DATA, row_weight="w", method="moment"),
        lambda: supports([["a", "b"], ["a"]], row_weight="w"),
        lambda: supports(DATA, row_weight="w", basket_id="area", item="poor"),
        lambda: vm.frequent_itemsets(DATA, row_weight="w", min_count=5),
        lambda: vm.learn(DATA, row_weight="w", weights="learned"),
        lambda: vm.learn(DATA).score_samples(DATA, row_weight="w"),
        lambda: vm.draft_schema(DATA, row_weight="w"),
        lambda: vm.audit(DATA, sensitive="poor", row_weight="w"),
    ],
)
def test_it_is_refused_by_name(call):
    with pytest.raises(vm.InputError, match=r"row.weight"):
        call()


def test_cuts_are_refused_for_baskets():
    with pytest.raises(vm.InputError, match="baskets have none"):
        supports([["a", "b"], ["a"]], cuts={"a": [1]})


@pytest.mark.parametrize("buffer_rows", [None, 400])
@pytest.mark.slow
def test_dask_agrees_with_numpy(buffer_rows):
    pytest.importorskip("distributed")
    frame = pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=3)
    model = vm.learn(frame, row_weight="w", buffer_rows=buffer_rows)
    assert model.probability("poor=yes") == pytest.approx(share(DATA, DATA.poor == "yes"), abs=5e-3)
    assert (model.rows, model.density.rows) == (len(DATA), pytest.approx(kish(DATA.w)))
