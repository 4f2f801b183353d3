import json
from dataclasses import replace

import pytest

import veilmine as vm
from veilmine.density.model import model_of
from veilmine.density.settings import Settings
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.privacy import Closeness, Privacy
from veilmine.guarantee.provenance import Period, Unit
from veilmine.privacy.dp.mechanisms import Spending

CLOSE = Privacy(closeness=Closeness(t=0.2, sensitive=("ill",), order=None, min_group=10))


def private(epsilon=1.0, unit="row", column=None, period=None, purpose="learn", **facts):
    period = period and Period.parse(period)
    run = Spending(Budget(epsilon), unit=Unit(unit, column), purpose=purpose, period=period)
    return replace(run.privacy(), **facts)


def test_a_guarantee_is_plain_json_that_gives_its_value_back():
    person = private(2, "person", "patient", "day=2024-01,2024-02", max_rows=3, noise="full")
    listed = private(exact=("The list.",), not_covered=("The layout.",), remarks=("So.",))
    for privacy in (CLOSE, person, listed, replace(person, derived=True)):
        stated = privacy.to_dict()
        assert json.loads(json.dumps(stated)) == stated
        assert Privacy.from_dict(stated) == privacy
    assert "its unit, are public" in person.to_dict()["not_covered"][-1]
    assert listed.to_dict()["not_covered"] == ["The layout.", "The list."]


@pytest.mark.parametrize(
    "damage",
    [{"epsilon": -1}, {"epsilon": 0.1}, {"delta": 1e308}, {"delta": 1e-30}, {"unit": "person"},
     {"kind": "safe"}, {"provenance": {"runs": []}}, {"provenance": 1}, {"support_error": "low"}],
)  # fmt: skip
def test_a_damaged_guarantee_is_refused(damage):
    with pytest.raises(ValueError, match="guarantee"):
        Privacy.from_dict(private().to_dict() | damage)


@pytest.mark.parametrize("damage", [{"t": 2}, {"sensitive": "ill"}, {"order": [1]}])
def test_damaged_closeness_is_refused(damage):
    with pytest.raises(ValueError, match="guarantee"):
        Privacy.from_dict({"kind": "derived", "source": CLOSE.to_dict() | damage})


def test_a_guarantee_that_promises_nothing_says_so_even_in_an_old_file():
    old = {"kind": "differential-privacy", "summary": "Differentially private.", "unit": "row"}
    old |= {"epsilon": 0.01, "delta": 1e-9, "rho": 0.001}
    assert Privacy.from_dict(old).to_dict() == old
    assert "not meaningful" in Privacy.from_dict(old | {"delta": 0.9}).summary
    assert "not meaningful" in private(20.5).summary and "not meaningful" not in private(20).summary
    with pytest.raises(vm.InputError, match="at most 1e-05"):
        vm.learn([["a"]], baskets=True, epsilon=0.01, delta=0.9)


@pytest.mark.parametrize(
    "text", ["2024,2025", "d=2024", "d=2025,2024", "d=01/02/2024,2025", "d=2024-01-01T00:00Z,2025"]
)
def test_a_period_is_a_column_and_two_plain_dates(text):
    with pytest.raises(vm.InputError, match="date column"):
        Period.parse(text)


def test_a_column_that_gives_the_secret_away_is_named_wherever_the_guarantee_is(tmp_path):
    rows = [{"drug": "xy"[i % 2], "town": "pqr"[i % 3], "ill": "ny"[i % 2]} for i in range(240)]
    with pytest.warns(vm.VeilmineWarning, match="'drug' may give"):
        vm.protect(vm.learn(rows), sensitive="ill", t=0.2).save(tmp_path / "r.vmine")
    release = vm.load(tmp_path / "r.vmine")
    vm.write_report(release, tmp_path / "r.html")
    shown = release.guarantee["summary"], str(vm.frequent_itemsets(release))
    for text in (*shown, (tmp_path / "r.html").read_text()):
        assert "'drug' may give them away" in text


@pytest.mark.parametrize(
    "command", ["query r.vmine tea", "sample r.vmine -n 1", "itemsets r.vmine --format csv"]
)
def test_whatever_reads_a_release_with_a_huge_epsilon_says_so(veilmine, command):
    model_of(vm.learn([["tea"], ["jam"]] * 9).density, Settings(), privacy=private(21)).save(
        "r.vmine"
    )
    assert "not meaningful" in veilmine(command).err
