"""Rows that a model cannot take are refused by the call that brings them."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import veilmine as vm
from veilmine.density.online.common_domain import Pool

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")


def rows(values):
    return [{"code": value, "kind": "a"} for value in values]


def codes(start, stop):
    return rows(f"k{n}" for n in range(start, stop))


@pytest.mark.parametrize("learned", [False, True])
def test_the_category_past_the_limit_is_refused_and_the_model_goes_on(learned):
    model = vm.learn(codes(0, 4995) * 7, chains=1) if learned else vm.Model(chains=1)
    model.learn_many(codes(0, 9) if learned else codes(0, 4995) * 7)  # No code reaches ten rows.
    before = 7 * 4995 + 9 * learned
    with pytest.raises(vm.InputError, match="5,015 categories"):
        model.learn_many(codes(4995, 5015))
    for row in codes(4995, 5000):
        model.learn_one(row)
    with pytest.raises(vm.InputError, match="5,001 categories"):
        model.learn_one(codes(5000, 5001)[0])
    model.learn_one(codes(0, 1)[0])
    assert (model.rows, model.columns) == (before + 6, ("code", "kind"))


@pytest.mark.parametrize(
    ("options", "good", "bad", "message"),
    [
        ({}, [{"who": f"p{n}"} for n in range(9)], {"who": "p9"}, "names or ids"),
        ({}, rows("xyz"), {"code": "x", "sort": "a"}, "no column 'sort'"),
        ({}, rows("xyz"), {"code": b"\xff", "kind": "a"}, "code"),
        ({"min_support": 0.1}, [["a"], ["b"]], [f"i{n}" for n in range(2001)], "2,000 at most"),
    ],
)
def test_a_bad_single_row_costs_no_other(options, good, bad, message):
    model = vm.Model(**options)
    for row in good:
        model.learn_one(row)
    with pytest.raises(vm.InputError, match=message):
        model.learn_one(bad)
    model.learn_one(good[0])
    assert model.rows == len(good) + 1


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_whatever_is_accepted_can_be_learned(seed, monkeypatch):
    for module in ("data.infer", "density.online.headroom"):
        monkeypatch.setattr(f"veilmine.{module}.MAX_CATEGORIES", 600)
    rng = random.Random(seed)
    draw = [
        lambda: f"v{rng.randrange(640)}",
        lambda: str(rng.randrange(900)) if rng.random() < 0.999 else "007",
        lambda: rng.randrange(10**8, 10**9),
    ][seed % 3]
    model = vm.Model(chains=1, **[{}, {"half_life": 3000}][seed // 6])
    other, taken = {"kind": "a"} if seed % 2 else {}, 0
    for _ in range(25):
        batch = [{"x": draw(), **other} for _ in range(rng.choice([1, 3, 600]))]
        try:
            model.learn_one(batch[0]) if len(batch) == 1 else model.learn_many(batch)
            taken += len(batch)
        except vm.InputError:
            pass
        if (stream := model._settled()).buffer:
            stream._pool().domain(stream.settings)
        assert stream.seen == taken


def test_a_steady_stream_is_seldom_checked_in_full(monkeypatch):
    checks, domain = [], Pool.domain
    monkeypatch.setattr(Pool, "domain", lambda *given: checks.append(1) or domain(*given))
    model, rng = vm.Model(), random.Random(0)
    for n in range(12_000):
        model.learn_one({"id": f"p{n}", "kind": rng.choice("abc"), "size": rng.random()})
    assert len(checks) < 20


@pytest.mark.parametrize("learned", [False, True])
def test_a_lone_column_of_many_categories_is_seldom_checked_too(learned, monkeypatch):
    table = [{"code": f"k{n}"} for n in range(700)]
    model = vm.learn(table * 8, chains=1) if learned else vm.Model()
    model.learn_many(table * (1 if learned else 8))
    checks, domain = [], Pool.domain
    monkeypatch.setattr(Pool, "domain", lambda *given: checks.append(1) or domain(*given))
    for row in table * 3:
        model.learn_one(row)
    assert len(checks) < 6


def test_single_rows_may_hold_a_dropped_column():
    model = vm.Model(drop=["kind"])
    for row in rows("xyx"):
        model.learn_one(row)
    assert (model.rows, model.columns) == (3, ("code",))


def test_threads_take_turns():
    model = vm.Model()

    def work(_):
        for _ in range(10):
            model.learn_many(rows("xyz" * 10))
            model.learn_one(rows("w")[0])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert model.rows == 4 * 10 * 31
