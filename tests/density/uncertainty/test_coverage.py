"""Intervals cover the figures of populations that no constant was fitted to."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from veilmine.density.uncertainty import accuracy, chains

ENOUGH = 0.93


@pytest.fixture(scope="module")
def shop():
    """A model of 1,000 baskets, and the chance of each item for each of 200 kinds of customer."""
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.7, (200, 1)) + rng.normal(0, 1, (200, 4)) @ rng.normal(0, 0.5, (4, 120))
    odds = np.exp(logs) * 0.25 / np.arange(1, 121) ** 0.8
    chances = odds / (1 + odds)
    held = rng.random((1000, 120)) < chances[rng.integers(200, size=1000)]
    return vm.learn([[str(item) for item in np.flatnonzero(row)] for row in held]), chances


@pytest.mark.parametrize(
    "removed", [{}, {"DESIGN_EFFECT": 1}, {"FLATTENING": 0}, {"OVERFITTING": 0}], ids=str
)
def test_a_model_covers_its_strongest_rules_only_with_every_allowance(shop, monkeypatch, removed):
    model, chances = shop
    for name, value in removed.items():
        monkeypatch.setattr(chains, name, value)

    def support(items):
        return chances[:, [int(item) for item in items]].prod(axis=1).mean()

    asked = {"min_support": 0.005, "max_len": 4, "min_lift": 1, "top": 200, "intervals": True}
    covered = [
        rule["confidence_low"] <= whole / support(rule["antecedents"]) <= rule["confidence_high"]
        for rule in vm.association_rules(model, **asked).to_dict()["rules"]
        for whole in [support(rule["antecedents"] + rule["consequents"])]
    ]
    assert (np.mean(covered) >= ENOUGH) == (not removed)


@pytest.mark.slow
def test_a_release_covers_what_it_measured_and_what_it_did_not(monkeypatch):
    rng, logs = np.random.default_rng(0), np.zeros([4] * 7)
    for pair in combinations(range(7), 2):
        logs = logs + rng.normal(0, 0.5, [4 if at in pair else 1 for at in range(7)])
    population = np.exp(logs) / np.exp(logs).sum()
    cells = np.unravel_index(rng.choice(population.size, 6000, p=population.ravel()), logs.shape)
    rows = pd.DataFrame({f"c{at}": np.array([*"abcd"])[own] for at, own in enumerate(cells)})
    fields = [{"name": name, "constraints": {"enum": [*"abcd"]}} for name in rows]
    release = vm.learn(rows, epsilon=0.5, schema={"fields": fields})

    def coverage(lengths):
        found, covered = vm.frequent_itemsets(release, min_support=0.01, intervals=True), []
        for each in found.to_dict()["itemsets"]:
            values = {int(item[1]): "abcd".index(item[-1]) for item in each["items"]}
            true = population[tuple(values.get(at, slice(None)) for at in range(7))].sum()
            if len(values) in lengths:
                covered.append(each["support_low"] <= true <= each["support_high"])
        return np.mean(covered)

    assert min(coverage({1, 2}), coverage({3, 4})) >= ENOUGH
    nothing = lambda self, events, model: (0 * model.covariance(events), None)  # noqa: E731
    monkeypatch.setattr(accuracy.Accuracy, "_covariance", nothing)
    assert max(coverage({1, 2}), coverage({3, 4})) < ENOUGH
