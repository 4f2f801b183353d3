"""What a reader of a page would conclude, and what their searches find, in a browser."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.federation.conftest import schema, serve, share  # noqa: F401
from tests.guarantee.test_privacy import private
from veilmine.density.model import model_of
from veilmine.density.settings import Settings
from veilmine.privacy.dp.composition import pooled

ITEMS = ["green tea", "rye bread", "jam", "tea cake"]
BASKETS = [list(own) for size in (1, 2, 3) for own in itertools.combinations(ITEMS, size)] * 20


def found(page, text):
    page.type("antecedents consequents", text)
    return {frozenset(left + right) for left, right, *_ in page.rows("rules")}


def test_a_search_takes_items_as_the_page_writes_them(report):
    page = report(BASKETS, min_support=0.01, min_lift=0, prune=False)
    page.find("#rules option[value='1000']").click()
    every = found(page, "")
    both = {own for own in every if {"jam", "green tea"} <= own}
    for text in ("jam, green tea", "jam,green tea", "green tea jam", "jam and green tea"):
        assert found(page, text) == both != set()
    without = {own for own in every if "jam" in own and "green tea" not in own}
    assert found(page, "jam -green tea") == without and any("tea cake" in own for own in without)


def test_a_column_and_its_value_are_one_item(report):
    rows = [{"vet": a, "ill": b, "old": "no"} for a in ("yes", "no") for b in ("yes", "no")] * 20
    page = report(rows, min_support=0.01, min_lift=0, prune=False)
    page.find("#rules option[value='1000']").click()
    assert found(page, "vet yes") == {own for own in found(page, "") if "vet=yes" in own} != set()
    assert found(page, "old yes") == set()


def test_a_number_may_have_a_decimal_comma(report, examples):
    page = report(examples / "patients.csv", min_support=0.05)
    page.find("#rules option[value='1000']").click()
    shown = {}
    for text in ("2.5", "2,5", "lots"):
        page.type("lift", text)
        shown[text] = page.rows("rules")
    assert shown["2,5"] == shown["2.5"] != [] and "not a number" in page.find("#rules .told").text


def test_a_condition_is_in_every_heading_and_sentence(report, examples):
    page = report(examples / "patients.csv", given="smoker=yes", target="diagnosis")
    assert all("where smoker=yes" in text for text in page.texts("h1, #findings h2, #rules h2"))
    sentences = page.texts(".findings li > p:first-child")
    assert sentences and not any("overall" in text for text in sentences)
    assert all("of all with smoker=yes" in text for text in sentences)


def test_a_support_switches_on_no_confidence(report):
    page = report(
        [["tea", "jam"]] * 30 + [["tea"], ["jam"], ["rye"], ["rye"]] * 40, min_support=0.1
    )
    assert [row[3] for row in page.rows("rules")] == ["42.9%"]


def test_a_rule_whose_own_range_is_above_one_is_unsure_and_not_denied(report):
    rows = [dict(enumerate(row)) for row in np.random.default_rng(0).choice(["x", "y"], (400, 14))]
    page = report([{f"c{at}": v for at, v in row.items()} for row in rows], max_len=3, prune=False)
    page.find("#rules option[value='1000']").click()
    lows = [float(text.split()[0]) for text in page.texts("#rules td:nth-child(5) small")]
    verdicts = [row[5] for row in page.rows("rules")]
    assert "unsure" in verdicts
    assert not any(low > 1 and said == "no" for low, said in zip(lows, verdicts, strict=True))


@pytest.mark.filterwarnings("ignore:Here the sensitive")
def test_a_t_close_page_says_what_was_kept_and_what_was_removed(report):
    rows = [{"drug": "xy"[i % 2], "town": "pqr"[i % 3], "ill": "ny"[i % 2]} for i in range(600)]
    page = report(vm.protect(vm.learn(rows), sensitive="ill", t=0.2))
    assert "'drug' may give them away" in page.find(".banner").text
    assert "removed the links of ill" in page.find("#dependence").text
    [overall] = [text for text in page.texts("#itemsets tbody tr") if text.startswith("ill=y50")]
    assert "altered" not in overall


def test_a_time_series_is_pointed_to_shapes(report):
    times = pd.date_range("2024-01-01", periods=500, freq="h")
    with pytest.warns(vm.VeilmineWarning, match="veilmine shapes"):
        page = report(pd.DataFrame({"time": times, "kw": np.sin(np.arange(500) / 4)}))
    assert "veilmine shapes" in page.find("#findings").text


def test_a_merged_release_shows_its_periods_and_whole_cost(report):
    months = [private(period=f"day=2024-0{n},2024-0{n + 1}") for n in (1, 2)]
    density = vm.learn(BASKETS).density
    page = report(model_of(density, Settings(), privacy=pooled(months)))
    assert "day from 2024-01-01 and before 2024-03-01" in page.find(".facts").text
    assert page.texts(".headline") == ["Protected by differential privacy (epsilon 1)"]
    assert [row[1] for row in page.rows("protection")] == [str(m.runs[0].period) for m in months]
    again = pooled([*months, replace(private(3), noise="full")])
    page = report(model_of(density, Settings(), privacy=again))
    assert (
        "Weak protection" in page.find(".headline").text and "2024" not in page.texts(".facts")[0]
    )


def test_a_confirmed_page_has_the_protection_of_the_list_too(report, examples, schema):  # noqa: F811
    listed = vm.association_rules(examples / "patients-release.vmine", target="diagnosis", top=5)

    page = report(vm.confirm(listed, examples / "patients.csv", epsilon=1, schema=schema))
    assert "loosely (epsilon 1.4" in page.find(".headline").text
    assert [row[0] for row in page.rows("protection")] == ["learn", "confirm"]


@pytest.fixture(scope="module")
def treated():
    """The severe cases get the drug, which helps both kinds and yet goes with death."""
    cells = [("mild", "no", 3600, 200), ("mild", "yes", 990, 10)]
    cells += [("severe", "no", 300, 300), ("severe", "yes", 2400, 900)]
    rows = [
        {"state": state, "drug": drug, "end": end}
        for state, drug, *counts in cells
        for end, count in zip(("home", "death"), counts, strict=True)
        for _ in range(count)
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("how", ["target", "saved", "none"])
def test_a_reversed_rule_is_no_headline_and_says_so(report, treated, how):
    options = {} if how == "none" else {"target": "end=death"}
    page = (
        report(vm.association_rules(treated, **options))
        if how == "saved"
        else report(treated, **options)
    )
    headlines = page.texts(".findings li > p:first-child")
    assert headlines and not any("drug=" in text and "end=" in text for text in headlines)
    assert "alike in state, it points the other way" in page.find("#findings").text
    assert "reversed by state" in page.texts("#rules small.reversed")


def test_an_adjusted_finding_is_its_risk_ratio(report, treated):
    asked = {"target": "end=death", "adjust": "state", "direction": "lower"}
    found = vm.association_rules(treated, **asked)
    ratio = f"{found.to_dict()['rules'][0]['risk_ratio']:.2f}"
    for page in (report(treated, **asked), report(found)):
        said = f"end=death is {ratio} times as likely with drug=yes as without, among rows alike in"
        assert said in page.find(".findings").text and page.rows("rules")[0][5] == ratio
        assert page.texts("#rules th[data-column=risk_ratio]") == ["Adjusted ratio"]


def test_rules_that_restate_a_column_are_left_out_and_empty_outcomes_are_counted(report, treated):
    data = treated.assign(
        code=treated["state"].str[0], end=treated["end"].mask(treated.index % 10 == 0)
    )
    page = report(data, min_support=0.02)
    page.find("#rules option[value='1000']").click()
    shown = [str(row[:2]) for row in page.rows("rules")]
    assert shown and not any("code=" in row and "state=" in row for row in shown)
    assert "outcome is empty: 870 rows" in report(data, target="end").find(".banner").text


def test_the_pages_of_federated_runs_state_their_sites_and_whole_cost(report, share, schema):  # noqa: F811
    sites, _ = share(person="who")
    release = sites[0].learn("rows", schema=schema, epsilon=1).model
    page = report(release, target="diagnosis")
    assert (
        "one person" in page.find(".banner").text and "several sites" in page.find(".banner").text
    )
    listed = vm.association_rules(release, target="diagnosis", significant=False, top=5)
    page = report(sites[0].confirm("rows", listed, schema=schema, epsilon=1))
    assert "people · pooled over ann, bob, cyd" in page.find(".facts").text
    assert "loosely (epsilon 1.4" in page.find(".headline").text
    assert [row[2] for row in page.rows("protection")] == ["person", "person"]


def test_a_risk_ratio_with_no_upper_bound_shows_its_lower_one(report):
    rows = {"drug": ["yes"] * 400 + ["no"] * 600, "end": ["death"] * 200 + ["home"] * 800}
    page = report(rows, target="end=death")
    # Half of them, against at most 3.689 of the 600 others.
    assert page.texts("#rules td[data-label='Risk ratio'] small") == ["81.32 or more"]
