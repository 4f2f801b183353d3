"""Sequences under noise and across sites."""

import random
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import veilmine as vm
from veilmine.federation.demo import local_sites
from veilmine.itemsets.prefixes.log import EventLog
from veilmine.itemsets.prefixes.projection import Projection
from veilmine.privacy.dp.mechanisms import Noisy, Spending

COLUMNS = {"person": "who", "time": "when", "item": "what"}
SCHEMA = {"fields": [{"name": "what", "constraints": {"enum": [*"abcde"]}}]}


def log(people, seed=0, more=()):
    """Half go from a to b, and half of those on to c; d and e come in any order."""
    rng, rows = random.Random(seed), list(more)
    for person in range(people):
        days = [*zip((13, 14, 15), "abc"[: rng.choice([1, 1, 2, 3])], strict=False)]
        days += [(rng.randint(13, 28), event) for event in "de" if rng.random() < 0.6]
        rows += [(f"p{person}", f"{day}/01/2024", event) for day, event in days]
    return pa.table(list(zip(*rows, strict=True)), names=list(COLUMNS.values()))


@pytest.mark.parametrize("schema", [None, SCHEMA])
def test_a_private_run_finds_the_planted_order_and_no_ones_own_event(schema, tmp_path):
    data = log(4000, more=[("x", f"{day}/01/2024", "unique") for day in range(1, 29)] * 50)
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=5, delta=1e-8)
    found = vm.find_sequences(
        data, **COLUMNS, epsilon=2, schema=schema, ledger=ledger, within="30d"
    )
    by_steps = {each.steps: each for each in found}
    assert by_steps["a", "b"].support == pytest.approx(0.5, abs=0.1)
    assert by_steps["a", "b", "c"].significant and ("b", "a") not in by_steps
    assert "unique" not in str(found.to_dict()) and "median_gap" not in str(found.to_dict())
    (charge,) = ledger.describe()["charges"]
    assert (charge["epsilon"], charge["unit"], charge["column"]) == (2, "person", "who")
    again = vm.confirm(found, data, epsilon=2)
    assert again.guarantee["epsilon"] > 2 and again[0].support == pytest.approx(
        found[0].support, abs=0.15
    )


def test_a_period_leaves_out_later_events_and_is_part_of_the_guarantee():
    asked = {"epsilon": 3, "date_order": "dmy", "period": "when=2024-01-13,2024-01-15"}
    found = vm.find_sequences(log(3000), **COLUMNS, **asked)
    assert found[0].steps == ("a", "b") and not any("c" in each.steps for each in found)
    assert "2024-01-15" in str(found.guarantee["provenance"])


def test_rare_sequences_do_not_bias_the_common_ones(monkeypatch):
    def quiet(self, counts, *, sensitivity, share=1.0):
        return Noisy(counts, self.sigma(sensitivity, share))

    rng = random.Random(3)
    lists = [["a", "b"]] * 3000 + [rng.choices("cdefgh", k=6) for _ in range(600)]
    monkeypatch.setattr(Spending, "gaussian", quiet)
    first = vm.find_sequences(lists, epsilon=1, max_len=2)[0]
    assert (first.steps, first.support) == (("a", "b"), pytest.approx(5 / 6, abs=0.02))


def test_one_person_moves_no_count_by_more_than_its_noise_is_for(monkeypatch):
    """The second run gets the first one's answers, and so asks the same questions."""
    answers, moves = [], []

    def record(self, counts, *, sensitivity, share=1.0):
        answers.append(counts)
        return Noisy(counts, self.sigma(sensitivity, share))

    def replay(self, counts, *, sensitivity, share=1.0):
        earlier = answers[len(moves)]
        moves.append(np.linalg.norm(counts - earlier) / sensitivity)
        return Noisy(earlier, self.sigma(sensitivity, share))

    heavy = [("x", f"{day}/01/2024", event) for day in range(13, 29) for event in "abcde"]
    for gaussian, more in (record, []), (replay, heavy):
        monkeypatch.setattr(Spending, "gaussian", gaussian)
        vm.find_sequences(log(2000, more=more), **COLUMNS, epsilon=1, schema=SCHEMA)
    assert len(moves) == len(answers) > 6 and 0.9 < max(moves) <= 1


def test_a_look_that_cannot_read_the_times_keeps_most_of_the_budget(tmp_path):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1, delta=1e-9)
    data = {"who": [*range(3000)], "when": ["soon"] * 3000, "what": ["a"] * 3000}
    with pytest.raises(vm.InputError, match="neither dates nor plain numbers"):
        vm.find_sequences(data, **COLUMNS, epsilon=1, ledger=ledger)
    assert ledger.describe()["epsilon_left"] > 0.9


@pytest.mark.parametrize("steps", [[[2]], [[-1, 0]], [[0, -1, 1]], [[0, -2]], [0], [[]]])
def test_a_site_refuses_steps_that_its_kernels_could_not_take(steps):
    none = np.empty(0, np.int32)
    root = Projection.of(EventLog(["a", "b"], 0, none, np.empty(0), none), None)
    assert root.fits(np.array([[0, 1], [1, -1]], np.int32))
    assert not root.fits(np.array(steps, np.int32))


@pytest.mark.slow
def test_sites_count_what_one_machine_would(veilmine, tmp_path):
    sites = local_sites(tmp_path, ["ann", "bob", "cyd"])
    parts = [log(1500, seed) for seed in range(3)]
    for site, part in zip(sites, parts, strict=True):
        names = [f"{name}{'' if site.name == 'ann' else site.name}" for name in COLUMNS.values()]
        names[1] = "when"  # A period names its column.
        pyarrow.csv.write_csv(part.rename_columns(names), f"{site.name}.csv")
        columns = dict(zip(COLUMNS, names, strict=True))
        site.share("log", f"{site.name}.csv", **columns, date_order="dmy", allow_exact_counts=True)
    ids = [[f"{at}{each}" for each in part["who"].to_pylist()] for at, part in enumerate(parts)]
    whole = pa.concat_tables(
        part.set_column(0, "who", [own]) for part, own in zip(parts, ids, strict=True)
    )
    with ExitStack() as stack:
        for site in sites[1:]:
            stack.enter_context(site.serving())
        exact = sites[0].find("sequences", "log", min_support=0.02, within="5d")
        veilmine("federate sequences ann log --epsilon 2 --top 3 --significant -o private.json")
        early = sites[0].find("sequences", "log", epsilon=3, period="when=2024-01-13,2024-01-15")
    assert early[0].steps == ("a", "b") and not any("c" in each.steps for each in early)
    local = vm.find_sequences(whole, **COLUMNS, min_support=0.02, within="5d")
    assert [each[:9] for each in exact] == [each[:9] for each in local]
    private = vm.load("private.json")
    assert ("a", "b") in [each.steps for each in private] and private.guarantee["unit"] == "person"
    assert len(private.extra["sites"]) == 3


def test_the_cost_of_a_private_schema_is_part_of_the_guarantee():
    data = log(2000)
    schema = vm.draft_schema(data, columns=["what"], person="who", epsilon=3)
    found = vm.find_sequences(data, **COLUMNS, schema=schema, epsilon=0.5, max_len=2)
    assert found.guarantee["epsilon"] > 3 and found.guarantee["unit"] == "person"


def test_no_line_of_an_spmf_file_stops_a_private_run(tmp_path):
    path = tmp_path / "log.spmf"
    path.write_bytes(b"1 -1 2 -1 -2\n" * 1500 + b"1 -1 \xff\n")
    assert vm.find_sequences(path, epsilon=2, max_len=2)[0].steps == ("1", "2")
    with pytest.raises(vm.InputError, match="person"):
        vm.find_sequences(path.rename(tmp_path / "log.csv"), epsilon=2)


@pytest.mark.parametrize("odd", [None, "ab", [np.array(1), {"a": 1}]])
def test_no_person_in_a_list_stops_a_private_run(odd):
    (found,) = vm.find_sequences([odd, *[["a", "b"]] * 3000], epsilon=2, min_support=0.5)
    assert found.steps == ("a", "b")


@pytest.mark.parametrize("kind", [int, str])
def test_dates_of_digits_alone_are_dates_under_noise(kind):
    rows = [(n, kind(day), "a") for n in range(1000) for day in (20240131, 20240201 + n % 2 * 9)]
    data = pa.table(list(zip(*rows, strict=True)), names=list(COLUMNS.values()))
    (found,) = vm.find_sequences(data, **COLUMNS, epsilon=10, within="2d", top=1)
    assert found.reverse_support == found.support == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "wrong",
    [
        {"schema": {"fields": [{"name": "what", "constraints": {"enum": ["x", "y"]}}]}},
        {"with_items": "x"},
    ],
)
def test_events_that_nobody_has_cost_a_tenth_of_the_budget(wrong, tmp_path):
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1)
    with pytest.raises(vm.InputError, match="By the noisy counts"):
        vm.find_sequences(log(3000), **COLUMNS, epsilon=1, ledger=ledger, **wrong)
    assert ledger.describe()["epsilon_left"] > 0.93


def test_no_sequence_is_commoner_than_a_part_of_it():
    found = vm.find_sequences([[*"abcd"]] * 3000 + [["e"]] * 3000, epsilon=1, max_len=4)
    supports = {each.steps: each.support for each in found}
    assert supports["a", "b", "c", "d"] == pytest.approx(0.5, abs=0.08)
    for steps, support in supports.items():
        parts = (part for size in (2, 3) for part in combinations(steps, size))
        assert support < 0.2 or all(supports[part] >= support for part in parts)


@pytest.mark.parametrize("privacy", [{}, {"epsilon": 3}])
def test_a_date_and_a_time_of_day_are_one_time_and_a_written_list_is_counted(privacy, veilmine):
    lines = ["who,day,clock,what"]
    for who in range(2000):
        lines += [f"{who},13/01/2024,{9 + 2 * (who % 4 == 0)}:30,b", f"{who},13/01/2024,10:00,a"]
    Path("log.csv").write_text("\n".join(lines))
    Path("list.txt").write_text("# mine\nb -> a\na -> b\n")
    flags = "".join(f" --{name} {value}" for name, value in privacy.items())
    flags += " --person who --time day,clock --item what"
    veilmine(f"sequences log.csv {flags} -o found.json")
    assert (found := vm.load("found.json"))[0].steps == ("b", "a")
    assert vm.confirm(found, "log.csv")[0][:2] == (("b", "a"), 0.75)
    veilmine(f"confirm list.txt log.csv {flags} --within 1h -o own.json")
    own = vm.load("own.json")
    assert [each.support for each in own] == pytest.approx([0.75, 0], abs=0.04 * bool(privacy))
    assert own[0].significant and own[0].earlier_support is None
    assert (own.guarantee or {}).get("epsilon") == privacy.get("epsilon")
