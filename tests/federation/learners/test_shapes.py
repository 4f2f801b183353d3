import json
from contextlib import nullcontext

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import set_policy, share_series
from veilmine.cli.main import run
from veilmine.shapes.private.queries import Offsets, Shares, SizeCounts
from veilmine.shapes.private.search import PrivateShapes


def stored(site, found):
    return json.loads((site.card.with_name("results") / f"{found.extra['run']}.json").read_text())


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


@pytest.mark.parametrize(
    "query",
    [
        SizeCounts((24, 23)),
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
    monkeypatch.setattr(PrivateShapes, "release", lambda _, sums: sums.measure(query, 1))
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
    assert run([*asked, "--help"]) == 0 and "--step" not in capsys.readouterr().out


def test_each_site_reads_series_as_they_are_written_and_the_pooled_shapes_apply(serve, tmp_path):
    sites, hours = serve(3), np.arange(24)
    use = 1 + 5 * (hours == 7) + hours / 50
    orders = {"dmy": "{}/03/2024", "mdy": "03/{}/2024", None: "2024-03-{}"}
    for site, (order, day) in zip(sites, orders.items(), strict=True):
        rows = [f"{day.format(d)},{h + 1},{use[h]}" for d in range(10, 31) for h in hours]
        (path := tmp_path / f"{site.name}.csv").write_text("\n".join(["date,hour,kwh", *rows]))
        set_policy(site, total_epsilon=20, max_run_epsilon=20)
        with pytest.raises(vm.InputError, match="interval_end="):
            site.share("load", path)
        with pytest.raises(vm.InputError, match=order) if order else nullcontext():
            site.share("load", path, interval_end="1h")
        site.share("load", path, interval_end="1h", date_order=order)
    found = sites[0].find_shapes("load", window="1d", top=1, epsilon=15)
    assert np.argmax(found[0].form) == 7 and found.windows == pytest.approx(63, abs=20)
    assert found.apply(use[None])["shape"].to_pylist() == [1]
