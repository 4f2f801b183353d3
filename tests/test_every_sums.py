"""Every kind of pattern finds the same, whichever `Sums` holds its data.

The noise is switched off, and the budget is so large that no learner holds back for it.
"""

import csv
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pytest

import veilmine as vm
from tests.federation.sites import set_policy
from veilmine.data import parts
from veilmine.federation.demo import local_sites
from veilmine.kinds import all_kinds
from veilmine.privacy.dp.mechanisms import Noisy, Spending

pytestmark = pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")

PEOPLE = 900
PRIVATE = {"epsilon": 20}
RULES = ["smoker=yes -> ill=yes", "dose>=2, smoker=no -> ill=no"]
DAY = {"window": "1d", "normalize": "window"}


def visits(who):
    smoker = who % 3 == 0
    for visit in range(1 + who % 4):
        ill = "yes" if smoker and (who + visit) % 5 else "no"
        yield {"who": who, "smoker": "yes" if smoker else "no", "ill": ill, "dose": f"{visit},5"}


def orders(who):
    for order in range(1 + who % 3):
        for item in ("tea", "jam", "rye")[: 1 + (who + order) % 3]:
            yield {"who": who, "order": f"{who}-{order}", "item": item}


def tills(who):
    for order in range(1 + who % 3):
        yield {"who": who, "first": "tea", "second": "jam" * ((who + order) % 2)}


def events(who):
    for day, event in enumerate(("fever", "test", "drug")[:: 1 if who % 4 else -1]):
        yield {"who": who, "day": day, "date": "2024-01-31", "hour": f"0{day}:30", "event": event}


def readings(who):
    for hour in range(0, 24, 3) if who % 3 == 0 else ():
        yield {"who": who, "time": f"2024-01-01T{hour:02}:00", "kwh": abs(hour - 18 * (who % 2))}


def supports(model):
    found = vm.frequent_itemsets(model, min_support=0.2, max_len=2).to_dict()["itemsets"]
    sets = {frozenset(each["items"]): each["support"] for each in found}
    return {items: share for items, share in sets.items() if not any("dose" in i for i in items)}


def rule_figures(found):
    rules = enumerate(found.to_dict()["rules"])
    return {(at, key): rule[key] for at, rule in rules for key in ("support", "confidence")}


def word_shares(found):
    return {each.word: each.count / found.windows for each in found}


def shape_shares(found):
    return {int(np.argmin(each.form)) // 3: each.share for each in found}


def sequence_shares(found):
    return {tuple(each["steps"]): each["support"] for each in found.to_dict()["sequences"]}


class Case(NamedTuple):
    kind: str
    rows_of: Any
    reading: dict
    options: dict
    figures: Any
    tolerance: float = 0.002


BY_PERSON = {"person": "who"}
LINES = {"basket_id": "order", "item": "item"}
EVENTS = {"person": "who", "time": "day", "item": "event"}
METERS = {"series_id": "who"}
CASES = {
    "table": Case("learn", visits, BY_PERSON, PRIVATE, supports, 0.03),
    "order lines": Case("learn", orders, LINES | BY_PERSON, PRIVATE, supports, 0.03),
    "baskets": Case("learn", tills, BY_PERSON | {"baskets": True}, PRIVATE, supports, 0.03),
    "confirm": Case("confirm", visits, BY_PERSON, PRIVATE, rule_figures),
    "exact confirm": Case("confirm", visits, BY_PERSON, {}, rule_figures, 1e-12),
    "motifs": Case("motifs", readings, METERS, PRIVATE | DAY | {"word": 2}, word_shares),
    "shapes": Case("shapes", readings, METERS, PRIVATE | DAY | {"top": 2}, shape_shares, 0.03),
    "sequences": Case("sequences", events, EVENTS, PRIVATE, sequence_shares, 0.03),
    "by the clock": Case(
        "sequences", events, EVENTS | {"time": ["date", "hour"]}, PRIVATE, sequence_shares, 0.03
    ),
}


def test_every_kind_that_sites_can_pool_has_a_case():
    assert {kind.name for kind in all_kinds() if kind.pooled} < {c.kind for c in CASES.values()}


@pytest.fixture(autouse=True)
def no_noise(monkeypatch):
    def gaussian(self, counts, *, sensitivity, share=1.0):
        return Noisy(counts, self.sigma(sensitivity, share))

    monkeypatch.setattr(Spending, "gaussian", gaussian)


def write(case, folder, *, people_apart):
    """Three files, among which each person's rows are scattered unless `people_apart`."""
    rows = [row for who in range(PEOPLE) for row in case.rows_of(who)]
    files = [folder / f"{'apart' * people_apart}{number}.csv" for number in range(3)]
    for number, file in enumerate(files):
        own = [row for row in rows if row["who"] // 300 == number]
        with file.open("w", newline="") as opened:
            writer = csv.DictWriter(opened, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows(own if people_apart else rows[number::3])
    return files


def here(case, files, **more):
    options = case.reading | case.options | more
    if case.kind == "confirm":
        return vm.confirm(RULES, files, **options)
    return getattr(vm, "learn" if case.kind == "learn" else f"find_{case.kind}")(files, **options)


def on_disk(case, folder, request):
    request.getfixturevalue("monkeypatch").setattr(parts, "PART_ROWS", 500)
    return here(case, write(case, folder, people_apart=False))


def on_dask(case, folder, request):
    scheduler = request.getfixturevalue("cluster_address")
    return here(case, write(case, folder, people_apart=False), scheduler=scheduler)


def at_sites(case, folder, request):
    first, *others = sites = local_sites(folder, ["ann", "bob", "cyd"])
    for site, file in zip(sites, write(case, folder, people_apart=True), strict=True):
        set_policy(site, total_epsilon=30, max_run_epsilon=30)
        site.share("data", file, allow_exact_counts=not case.options, **case.reading)
    with ExitStack() as stack:
        for site in others:
            stack.enter_context(site.serving())
        if case.kind == "learn":
            return first.learn("data", **case.options).model
        if case.kind == "confirm":
            return first.confirm("data", RULES, **case.options)
        return first.find(case.kind, "data", **case.options)


_IN_MEMORY = {}


@pytest.mark.slow
@pytest.mark.parametrize("holder", [on_disk, on_dask, at_sites])
@pytest.mark.parametrize("name", CASES)
def test_the_figures_are_those_of_rows_in_memory(name, holder, tmp_path, request):
    case = CASES[name]
    if name not in _IN_MEMORY:
        _IN_MEMORY[name] = here(case, write(case, tmp_path, people_apart=True))
    expected, found = _IN_MEMORY[name], holder(case, tmp_path, request)
    assert len(case.figures(expected)) >= 2
    assert case.figures(found) == pytest.approx(case.figures(expected), abs=case.tolerance)
    units = [each.guarantee and each.guarantee["unit"] for each in (found, expected)]
    assert units[0] == units[1]
