import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import set_policy
from tests.guarantee.test_privacy import private
from veilmine.cli.main import run
from veilmine.privacy.dp.pattern_queries import CellQuery

pytestmark = pytest.mark.slow

RUN_KEYS = {"run", "sites", "colluders", "left_out", "bytes_sent"}


@pytest.fixture(scope="module")
def rules(examples):
    table, options = examples / "patients.csv", {"target": "readmitted=yes", "min_lift": 1.2}
    return vm.association_rules(table, prune=True, top=6, **options)


def without_run(document):
    return {key: value for key, value in document.items() if key not in RUN_KEYS}


def test_an_exact_run_equals_confirm_on_all_the_files_at_every_site(share, rules):
    sites, files = share(allow_exact_counts=True)
    found = sites[0].confirm("rows", rules).to_dict()
    assert without_run(found) == vm.confirm(rules, files).to_dict()
    assert found["sites"] == ["ann", "bob", "cyd"] and len(found["rules"]) == 6
    for site in sites:
        copy = json.loads((site.card.with_name("results") / f"{found['run']}.json").read_text())
        assert [each["lift"] for each in copy["rules"]] == [each["lift"] for each in found["rules"]]


@pytest.mark.parametrize("approve", ['"none"', '"all"'])
def test_figures_that_were_mined_exactly_reach_no_partner(share, approve):
    sites, _ = share(allow_exact_counts=True)
    set_policy(sites[1], approve=approve, approval_seconds=0)
    listed = {"min_support": 0.12345, "itemsets": [{"items": ["smoker=yes"], "support": 0.23456}]}
    with suppress(vm.RefusedError):
        assert "0.2346" in str(sites[0].confirm("rows", listed))
    kept = "".join(path.read_text() for path in sites[1].card.parent.rglob("*.json*"))
    assert "smoker=yes" in kept and "23456" not in kept and "0.12345" not in kept


@pytest.mark.parametrize("unit", [{}, {"person": "who", "max_rows": 2}])
def test_without_the_noise_sites_give_the_counts_of_one_machine(
    share, rules, schema, no_noise, unit
):
    sites, files = share(**unit)
    for site in sites:
        set_policy(site, require_dp="true")
    rules = rules.to_dict() | {"guarantee": private().to_dict()}
    found = sites[0].confirm("rows", rules, schema=schema, epsilon=1).to_dict()
    alone = vm.confirm(rules, files, schema=schema, epsilon=1, **unit or {"privacy_unit": "row"})
    alone = alone.to_dict()
    assert found["rows"] == alone["rows"]
    assert found["guarantee"]["unit"] == alone["guarantee"]["unit"]
    for pooled, own in zip(found["rules"], alone["rules"], strict=True):
        assert (pooled["support"], pooled["lift"]) == (own["support"], own["lift"])
        assert pooled["support_high"] > own["support_high"]
    assert all(0.5 < site.describe()["datasets"][0]["epsilon_spent"] <= 1 for site in sites)


def test_baskets_are_counted_exactly_and_under_noise(serve, no_noise):
    sites, schema = (
        serve(3),
        {"fields": [{"name": "item", "constraints": {"enum": ["a", "b", "c"]}}]},
    )
    for site, lines in zip(sites, ["a,b\nc\n", "a,b,c\na\n", "b\na,b\n"], strict=True):
        (file := site.card.with_name("baskets.csv")).write_text(lines * 10)
        site.share("shop", file, baskets=True, allow_exact_counts=True)
    listed = {"itemsets": [{"items": items, "support": None} for items in (["a", "b"], ["c"])]}
    for options in {}, {"schema": schema, "epsilon": 1}:
        found = sites[0].confirm("shop", listed, **options).to_dict()
        assert [each["support"] for each in found["itemsets"]] == [3 / 6, 2 / 6]


def test_an_exact_run_needs_each_owners_consent(share, rules):
    sites, files = share(allow_exact_counts=True)
    sites[2].share("rows", files[2])
    with pytest.raises(vm.RefusedError, match="allow-exact-counts"):
        sites[0].confirm("rows", rules)
    sites[2].share("rows", files[2], allow_exact_counts=True)
    set_policy(sites[2], require_dp="true")
    with pytest.raises(vm.RefusedError, match="require_dp"):
        sites[0].confirm("rows", rules)


@pytest.mark.parametrize("hidden", [{"drop": ["smoker"]}, {"columns": ["age"]}])
def test_a_column_that_is_not_shared_is_not_counted(share, schema, hidden):
    sites, files = share(allow_exact_counts=True)
    sites[1].share("rows", files[1], allow_exact_counts=True, **hidden)
    listed = {"itemsets": [{"items": ["smoker=yes"], "support": None}]}
    with pytest.raises(vm.RefusedError, match="does not share 'smoker'"):
        sites[0].confirm("rows", listed, schema=schema, epsilon=1)
    with pytest.raises(vm.RefusedError, match="bob"):
        sites[0].confirm("rows", listed)
    assert not any(entry["event"] == "answered" for entry in sites[1].log())


@pytest.mark.parametrize(
    "wrong",
    [
        {"weights": np.array([64])},
        {"weights": np.array([0, 1])},
        {"weights": np.array([1 << 40, 1])},
        {"inside": np.array([-1, 0])},
        {"inside": np.array([1, 0])},
        {"inside": np.array([-1, 1])},
        {"sets": np.array([[-1], [1]], np.int32)},
    ],
)
def test_a_query_whose_norm_would_not_hold_is_refused_and_only_the_votes_are_charged(
    share, schema, monkeypatch, wrong
):
    def changed(patterns, items):
        query = CellQuery(items, patterns.events[0], np.array([-1, -1]), np.array([1, 1]))
        return replace(query, **wrong)

    sites, _ = share()
    monkeypatch.setattr("veilmine.privacy.dp.confirm.pattern_query", changed)
    listed = {"itemsets": [{"items": ["smoker=yes"], "support": 0.2}]}
    with pytest.raises(vm.RefusedError, match="does not fit"):
        sites[0].confirm(
            "rows", listed | {"guarantee": private().to_dict()}, schema=schema, epsilon=1
        )
    assert all(site.describe()["datasets"][0]["epsilon_spent"] < 0.35 for site in sites)


def test_the_command_adds_noise_and_says_so(share, rules, schema, tmp_path, capsys):
    sites, files = share()
    saved = tmp_path / "rules.json"
    saved.write_text(json.dumps(rules.to_dict() | {"guarantee": private().to_dict()}))
    asked = [str(sites[0].card.parent), "rows", str(saved), "--schema", str(schema)]
    assert run(["federate", "confirm", *asked, "--epsilon", "1", "--format", "json"]) == 0
    found, exact = json.loads(capsys.readouterr().out), vm.confirm(rules, files).to_dict()
    supports = [[rule["support"] for rule in each["rules"]] for each in (found, exact)]
    assert 0 < np.abs(np.subtract(*supports)).max() < 0.05
    assert "several sites" in found["guarantee"]["summary"] and found["bytes_sent"]
