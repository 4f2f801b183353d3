import json

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import set_policy
from veilmine.cli.main import run
from veilmine.federation.jobs import release
from veilmine.federation.runs.noisy_job import PooledSums
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.privacy.dp.baskets.queries import BasketCount
from veilmine.privacy.dp.tables.marginals import MarginalsQuery

COLUMNS = ["smoker", "diagnosis", "readmitted"]


def supports(model):
    found = vm.frequent_itemsets(model, min_support=0.1, max_len=2).to_dict()["itemsets"]
    return {frozenset(each["items"]): each["support"] for each in found}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "bins"), [({}, "auto"), ({"person": "who", "max_rows": 3}, 8)], ids=["rows", "persons"]
)
def test_sites_release_what_their_rows_hold_and_each_pays(share, schema, examples, unit, bins):
    sites, _ = share(**unit)
    for site in sites:
        set_policy(site, require_dp="true", max_run_epsilon=8)
    options = {"schema": schema, "columns": [*COLUMNS, "age"], "bins": bins, "target": "diagnosis"}
    learned = sites[0].learn("rows", **options, epsilon=8)
    exact = supports(vm.learn(examples / "patients.csv", columns=COLUMNS))
    found = supports(learned.model)
    assert all(
        found.get(items, 0) == pytest.approx(exact[items], abs=0.06)
        for items in exact
        if exact[items] > 0.2
    )
    assert ("person" in learned.model.guarantee["unit"]) == bool(unit)
    for site in sites:
        assert 4 < site.describe()["datasets"][0]["epsilon_spent"] <= 8.001
        assert supports(vm.load(site.card.with_name("results") / f"{learned.run}.vmine")) == found


@pytest.mark.slow
def test_sites_release_baskets(serve):
    sites = serve(3)
    listed = {"fields": [{"name": "item", "constraints": {"enum": ["a", "b", "c"]}}]}
    for site, lines in zip(sites, ["a,b\nc\n", "a,b,c\na\n", "b\na,b\n"], strict=True):
        (file := site.card.with_name("baskets.csv")).write_text(lines * 1000)
        site.share("shop", file, baskets=True)
    found = supports(sites[0].learn("shop", schema=listed, epsilon=1).model)
    assert found[frozenset("ab")] == pytest.approx(0.5, abs=0.08)


def test_a_column_that_is_not_shared_is_not_released(share, schema):
    sites, files = share()
    sites[1].share("rows", files[1], drop=["smoker"])
    with pytest.raises(vm.RefusedError, match="does not share 'smoker'"):
        sites[0].learn("rows", schema=schema, epsilon=1)
    assert not any(site.describe()["datasets"][0]["epsilon_spent"] for site in sites)


def test_a_basket_query_on_a_table_is_refused_before_any_charge(share, schema, monkeypatch):
    sites, _ = share()
    monkeypatch.setattr(
        release, "_learn", lambda run, *_: PooledSums(run).measure(BasketCount(), 1)
    )
    with pytest.raises(vm.RefusedError, match="does not fit"):
        sites[0].learn("rows", schema=schema, epsilon=1)
    assert not any(site.describe()["datasets"][0]["epsilon_spent"] for site in sites)


@pytest.mark.slow
def test_the_command_writes_a_release(share, schema, tmp_path, capsys):
    sites, _ = share()
    asked = [str(sites[0].card.parent), "rows", "--schema", str(schema), "--epsilon", "1"]
    asked += ["--columns", "smoker,diagnosis"]
    assert run(["federate", "learn", *asked, "-o", str(tmp_path / "r.vmine")]) == 0
    guarantee = vm.load(tmp_path / "r.vmine").guarantee
    assert guarantee["epsilon"] == 1 and "several sites" in json.dumps(guarantee)


@pytest.mark.slow
def test_after_a_dropout_the_rest_are_told_the_cost_and_can_run_again(serve, examples, monkeypatch):
    sites = serve(4)
    for site in sites:
        site.share("rows", examples / "patients.csv")
    options = {"schema": examples / "patients.schema.json", "columns": ["smoker"], "epsilon": 1}

    def two_questions(run, *_):
        sums, query = PooledSums(run), MarginalsQuery([np.arange(4)], [(0,)], [1])
        sums.measure(query, 0.5)
        monkeypatch.setattr(SiteParticipant, "count", fails_at_cyd)
        sums.measure(query, 0.5)

    def fails_at_cyd(self, question, count=SiteParticipant.count):
        if self._own.name == "cyd":
            raise OSError("The disk has gone.")
        return count(self, question)

    with monkeypatch.context() as patch, pytest.raises(vm.RefusedError) as refusal:
        patch.setattr(release, "_learn", two_questions)
        sites[0].learn("rows", **options)
    assert "cost this site epsilon 1," in str(refusal.value) and "bob,dee" in str(refusal.value)
    assert "could show its data" not in str(refusal.value)
    assert sites[0].learn("rows", **options, sites=["bob", "dee"]).sites == ["ann", "bob", "dee"]
    ended = [entry["detail"] for entry in sites[1].log() if entry["event"] == "ended"]
    assert len(ended) == 1 and "cost this site epsilon 1," in ended[0]
    charges = [vm.Ledger(s.card.with_name("ledgers") / "rows.ledger").describe() for s in sites]
    assert [len(each["charges"]) for each in charges] == [2, 2, 1, 2]
