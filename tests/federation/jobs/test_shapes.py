import json

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import set_policy, share_series
from veilmine.cli.main import run
from veilmine.federation.jobs.shapes import PrivateShapeJob
from veilmine.federation.runs.noisy_job import PooledSums
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.dp.shapes.queries import Offsets, Shares, SizeCounts


def stored(site, found):
    return json.loads((site.card.with_name("results") / f"{found.extra['run']}.json").read_text())


def test_without_the_noise_sites_give_the_sums_of_one_machine(serve, monkeypatch):
    sites = serve(3)
    files = share_series(sites, "load", [40, 300, 200], minutes=60)
    asked, pooled = [], PooledSums.measure

    def gaussian(self, counts, *, sensitivity, share=1.0):
        return Noisy(counts, self.sigma(sensitivity, share))

    def recorded(self, query, share):
        asked.append((query, answer := pooled(self, query, share)))
        return answer

    def compared(self, query, share):
        for each, answer in asked:
            assert np.array_equal(each.total(self._rows), answer.values)
        raise StopIteration

    monkeypatch.setattr(Spending, "gaussian", gaussian)
    monkeypatch.setattr(PooledSums, "measure", recorded)
    found = sites[0].find_shapes("load", window="1d", top=3, epsilon=2, bounds=(-5, 5))
    assert {type(query) for query, _ in asked} == {SizeCounts, Offsets, Shares}
    assert found.windows == 540 and found[0].occurrences is None and found[0].shape
    for site in sites:
        assert stored(site, found)["patterns"] == found.to_dict()["patterns"]
    monkeypatch.setattr(LocalSums, "measure", compared)
    with pytest.raises(StopIteration):
        vm.find_shapes(files, window="1d", epsilon=2, bounds=(-5, 5))


def test_an_exact_run_finds_the_shapes_of_one_machine_and_each_site_its_own_windows(serve):
    sites = serve(4)
    files = share_series(sites, "load", [40, 120, 80, 0], allow_exact_counts=True)
    found = sites[0].find_shapes("load", window=24)
    alone = vm.find_shapes(files[:3], window=24)
    assert (found.windows, len(found), found.extra["colluders"]) == (240, 3, 2)
    for shape in alone:
        twin = min(found, key=lambda each: np.abs(np.subtract(each.form, shape.form)).max())
        assert twin.form == pytest.approx(shape.form, abs=0.05)
        assert twin.count == pytest.approx(shape.count, abs=4)
    copies = [stored(site, found) for site in sites]
    for number, shape in enumerate(found):
        own = [copy["patterns"][number] for copy in copies]
        assert {each["count"] for each in own} == {shape.count}
        assert sum(len(each["occurrences"]) for each in own) == shape.count
    assert sum(len(copy["unusual"]) for copy in copies) + sum(s.count for s in found) == 240


def test_an_exact_run_needs_each_owners_consent(serve):
    sites = serve(3)
    files = share_series(sites, "load", [9, 9, 9], allow_exact_counts=True)
    sites[2].share("load", files[2])
    with pytest.raises(vm.RefusedError, match="allow-exact-counts"):
        sites[0].find_shapes("load", window=24, top=3)
    sites[2].share("load", files[2], allow_exact_counts=True)
    set_policy(sites[2], require_dp="true")
    with pytest.raises(vm.RefusedError, match="require_dp"):
        sites[0].find_shapes("load", window=24, top=3)


@pytest.mark.parametrize(
    "query",
    [
        SizeCounts((23, 24)),
        Shares((), False),
        Shares(((1, 2), (1,)), False),
        Shares(((0,) * 257,), True),
        Offsets(((1 << 60, 0),), 1, 1),
        Offsets(((0, 0),), 1 << 60, 1),
    ],
)
def test_a_query_out_of_range_is_refused_before_any_charge(serve, monkeypatch, query):
    sites = serve(3)
    share_series(sites, "load", [9, 9, 9])
    monkeypatch.setattr(PrivateShapeJob, "search", lambda _, run: PooledSums(run).measure(query, 1))
    with pytest.raises(vm.RefusedError):
        sites[0].find_shapes("load", window=24, epsilon=1)
    assert not any(site.describe()["datasets"][0]["epsilon_spent"] for site in sites)


def test_the_command_runs_privately_though_a_site_has_no_window(serve, capsys):
    sites = serve(3)
    share_series(sites, "load", [0.5, 600, 600], minutes=60)
    asked = ["federate", "shapes", str(sites[0].card.parent), "load", "--window", "1d"]
    assert run([*asked, "--epsilon", "2", "--top", "3", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert len(found["patterns"]) == 3 and found["guarantee"]["unit"] == "window"
    assert found["unusual"] is None and found["colluders"] == 2
    assert run([*asked, "--step", "1h"]) == 2
    assert "Leave out --step" in capsys.readouterr().err
