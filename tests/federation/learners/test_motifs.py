"""Motif runs: what a result states, and differential privacy."""

import json
from functools import cache

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import SEARCH, pooled_facts, set_policy, share_series, write_series
from tests.series.naive import words_in
from veilmine.federation.runs.job import NoisyJob
from veilmine.guarantee.budget import Budget

DAYS = [600, 900, 700, 500]
PRIVATE = SEARCH | {"normalize": "window", "epsilon": 2}


@pytest.fixture(autouse=True, scope="module")
def remembered_conversions():
    """All sites share this process, and would each ask OpenDP for the same figures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "epsilon_of", cache(Budget.epsilon_of))
        yield


@pytest.fixture
def trio(serve):
    sites = serve(3)
    share_series(sites, "load", DAYS)
    return sites


def spent(site):
    return site.describe()["datasets"][0]["epsilon_spent"]


def test_only_bounds_close_the_outer_letters(trio):
    assert trio[0].find_motifs("load", **SEARCH, alphabet=2).privacy_level == np.inf
    found = trio[0].find_motifs("load", **SEARCH, alphabet=2, bounds=(-9, 9))
    assert found.privacy_level == pytest.approx(9 - found.scaling.center)
    own = trio[0].find_motifs("load", **SEARCH, normalize="series")
    assert "privacy level are this site's own" in own.protection


def test_an_initiator_with_no_window_gets_the_patterns(serve):
    sites = serve(4)
    files = share_series(sites, "load", [0, 30, 20, 10])
    found = sites[0].find_motifs("load", **SEARCH)
    assert pooled_facts(found) == pooled_facts(vm.find_motifs(files[1:], **SEARCH))
    assert found[0].occurrences == [] and found.extra["colluders"] == 2


@pytest.mark.slow
def test_the_largest_word_space(serve):
    sites = serve(3)
    files = share_series(sites, "load", [30, 20, 10], allow_exact_counts=True)
    search = {"window": 24, "word": 12, "normalize": "window", "min_count": 1}
    found = sites[0].find_motifs("load", **search, timeout=120)
    assert pooled_facts(found) == pooled_facts(vm.find_motifs(files, **search))
    assert found.parameters.word_space == 2**24 < found.extra["bytes_sent"] / 8


def test_bytes_do_not_depend_on_the_length_of_the_series(serve):
    sites = serve(3)
    for dataset, days in (("aaaa", [5, 5, 5]), ("bbbb", [5, 2000, 5])):
        share_series(sites, dataset, days)
        sites[0].find_motifs(dataset, **SEARCH, timeout=600)
    short, long = (entry["bytes_sent"] for entry in sites[1].log() if entry["event"] == "done")
    assert short == long


def test_every_site_adds_the_full_noise_and_is_charged(trio, monkeypatch):
    vectors, count = {}, NoisyJob.count

    def watched(part, question):
        vector = count(part, question)
        vectors.setdefault(part._holding.folder.path.name, []).extend(vector)
        return vector

    monkeypatch.setattr(NoisyJob, "count", watched)
    found = trio[0].find_motifs("load", **PRIVATE | {"word": 6})
    files = [site.card.with_name(f"{site.name}-load.csv") for site in trio]
    alone = vm.find_motifs(files, **PRIVATE | {"word": 6}, privacy_unit="window").guarantee
    alone["count_error"] *= (0.9 / 0.96) ** 0.5  # A site spends less on its votes.
    assert found.guarantee["count_error"] == pytest.approx(alone["count_error"] * 3**0.5)
    assert (found.guarantee["epsilon"], found.guarantee["unit"]) == (2, "window")
    for site, file in zip(trio, files, strict=True):
        noise = vectors[site.name][:-1] - words_in(file, found.parameters).counts().to_vector(4**6)
        assert noise.std() == pytest.approx(alone["count_error"], rel=0.1)
        assert 1.5 < spent(site) <= 2
        copy = json.loads(
            (site.card.with_name("results") / f"{found.extra['run']}.json").read_text()
        )
        assert copy["guarantee"] == found.guarantee
        assert copy["patterns"] == found.to_dict()["patterns"]
    assert found.windows == sum(each[-1] for each in vectors.values())


def test_a_private_result_has_the_patterns_and_nothing_of_the_readings(trio):
    found = trio[0].find_motifs("load", **PRIVATE, radius=0.5, top=1)
    exact = trio[0].find_motifs("load", **SEARCH, normalize="window", radius=0.5, top=20)
    assert found[0].count == pytest.approx({p.word: p.count for p in exact}[found[0].word], abs=60)
    document = found.to_dict()
    hidden = ("information_loss", "privacy_level", "skipped_windows", "notes", "scaling")
    assert all(document[key] is None for key in hidden)
    assert document["patterns"][0]["occurrences"] is document["patterns"][0]["shape"] is None


def test_a_private_run_does_not_tell_who_has_windows_or_bad_cells(trio):
    write_series(trio[1].card.with_name("bob-load.csv"), 0.2, 0)
    with trio[2].card.with_name("cyd-load.csv").open("a") as file:
        file.write("unreadable\n")
    assert trio[0].find_motifs("load", **PRIVATE).extra["sites"] == ["ann", "bob", "cyd"]


def test_a_budget_that_runs_out_or_is_lowered(trio):
    with pytest.raises(vm.RefusedError, match="cannot pay for epsilon 1000"):
        trio[0].find_motifs("load", **PRIVATE | {"epsilon": 1000})
    for site, total in zip(trio, (10, 2, 10), strict=True):
        set_policy(site, total_epsilon=total)
    trio[0].find_motifs("load", **PRIVATE)
    before = list(map(spent, trio))
    for lowered, totals in (("bob", (10, 100, 10)), ("cyd", (10, 2, 2))):
        for site, total in zip(trio, totals, strict=True):
            set_policy(site, total_epsilon=total)
        with pytest.raises(
            vm.RefusedError, match=f"{lowered} declined. Its privacy budget"
        ) as told:
            trio[0].find_motifs("load", **PRIVATE)
        assert ".ledger" not in str(told.value) and list(map(spent, trio)) == before


def test_a_pooled_mean_is_never_private(trio):
    with pytest.raises(vm.InputError, match="center= and scale="):
        trio[0].find_motifs("load", **SEARCH, epsilon=1)
