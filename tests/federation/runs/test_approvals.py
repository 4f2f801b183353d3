import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

import veilmine as vm
from tests.federation.sites import SEARCH, events, set_policy, share_series
from veilmine.cli.main import run
from veilmine.federation.store import approvals
from veilmine.federation.store.datasets import Dataset

PRIVATE = {**SEARCH, "normalize": "window", "epsilon": 1}


@pytest.fixture
def sites(serve):
    sites = serve(3)
    share_series(sites, "load", [30, 30, 30])
    for site in sites[:2]:
        set_policy(site, approve='"all"', approval_seconds=0)
    return sites


def held(sites, **options):
    with pytest.raises(vm.RefusedError, match=r"bob declined\. The run waits for its owner's"):
        sites[0].find_motifs("load", **options)
    return sites[1].requests()[-1]


def test_a_run_is_held_before_any_data_is_read_and_shows_its_cost(sites, monkeypatch):
    marks, read = Dataset.fingerprint, []
    monkeypatch.setattr(Dataset, "fingerprint", lambda self: read.extend(self.files) or marks(self))
    request = held(sites, **PRIVATE)
    assert read and not any("bob" in Path(file).name for file in read)
    assert (request["initiator"], request["dataset"], request["state"]) == (
        "ann",
        "load",
        "waiting",
    )
    assert "window=24" in request["asks"] and "spent from 0 to 0.77" in request["cost"]
    assert "no formal guarantee" in held(sites, **SEARCH)["cost"]
    assert held(sites, **PRIVATE) and len(sites[1].requests()) == 2 and not sites[0].requests()
    assert not any(site.describe()["datasets"][0]["epsilon_spent"] for site in sites)


def test_an_approval_covers_one_run_of_that_request_alone(sites):
    sites[1].approve(held(sites, **PRIVATE)["id"])
    held(sites, **{**PRIVATE, "epsilon": 2})
    assert sites[0].find_motifs("load", **PRIVATE).extra["sites"] == ["ann", "bob", "cyd"]
    assert held(sites, **PRIVATE)["state"] == "waiting"
    assert "approved" in [entry["event"] for entry in sites[1].log()]


def test_an_approval_outlasts_a_run_that_another_site_held_up(sites):
    set_policy(sites[2], approve='"all"', approval_seconds=0)
    sites[1].approve(held(sites, **SEARCH)["id"])
    with pytest.raises(vm.RefusedError, match="cyd declined"):
        sites[0].find_motifs("load", **SEARCH)
    sites[2].approve(sites[2].requests()[0]["id"])
    assert sites[0].find_motifs("load", **SEARCH).windows == 90


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_waiting_run_goes_on_with_the_owners_answer(sites, answer, capsys):
    set_policy(bob := sites[1], approval_seconds=60)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sites[0].find_motifs, "load", **SEARCH)
        while not bob.requests() and not waiting.done():
            time.sleep(0.02)
        assert run(["site", "requests", folder := str(bob.card.parent)]) == 0
        assert "ann asks of load: motifs" in (shown := capsys.readouterr().out)
        assert run(["site", answer, folder, shown[:16]]) == 0
        if answer == "approve":
            assert waiting.result().windows == 90
        else:
            assert "said no" in str(waiting.exception()) and "answered" not in events(bob)


def test_only_exact_runs_can_be_held(sites):
    set_policy(sites[1], approve='"exact"')
    assert sites[0].find_motifs("load", **PRIVATE).guarantee["epsilon"] == 1
    assert held(sites, **SEARCH)["state"] == "waiting"


def test_requests_lapse_and_are_bounded(sites, monkeypatch):
    monkeypatch.setattr(approvals, "MOST_WAITING", 1)
    request = held(sites, **SEARCH)
    with pytest.raises(vm.RefusedError, match=r"wait for its owner's approval already"):
        sites[0].find_motifs("load", **PRIVATE)
    monkeypatch.setattr(approvals, "LIFETIME", timedelta(0))
    with pytest.raises(vm.InputError, match="no request"):
        sites[1].approve(request["id"])


@pytest.mark.parametrize("asked", [{"epsilon": 4}, {"epsilon": 2.9, "delta": 1e-5}])
def test_a_new_site_caps_one_run_and_an_older_policy_does_not(serve, asked):
    share_series(sites := serve(3), "load", [30, 30, 30])
    for site in sites:
        set_policy(site, total_epsilon=10)
    with pytest.raises(vm.RefusedError, match="max_run_epsilon"):
        sites[0].find_motifs("load", **PRIVATE | asked)
    for policy in (site.card.with_name("site.toml") for site in sites):
        policy.write_text(
            policy.read_text()
            .replace("max_run_epsilon = 3.0", "")
            .replace("version = 3", "version = 2")
        )
    assert sites[0].find_motifs("load", **PRIVATE | asked).guarantee["epsilon"] == asked["epsilon"]


def test_the_sample_request_opens(tmp_path, monkeypatch):
    samples = Path(__file__).parents[2] / "samples"
    shutil.copytree(samples / "site-v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "requests").mkdir()
    shutil.copy(samples / "request-1.json", tmp_path / "requests")
    monkeypatch.setattr(approvals, "LIFETIME", timedelta.max)
    (request,) = vm.Site(tmp_path).requests()
    assert request["request"] == json.loads((samples / "request-1.json").read_text())["request"]
