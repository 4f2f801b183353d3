"""Replicates: their errors against enumeration, and their place in the model file."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import veilmine as vm
from veilmine.density.uncertainty.events import Events
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.density.uncertainty.replicates import Replicates

SAMPLE = Path(__file__).parents[2] / "samples" / "private-2.vmine"


def test_errors_are_those_of_each_replicate():
    rng = np.random.default_rng(0)
    models = [
        LatentClasses(rng.dirichlet([1] * 4), np.hstack(rng.dirichlet([1] * 3, (2, 4))).T)
        for _ in range(5)
    ]
    replicates = Replicates.of(models, [np.arange(3)] * 2, [np.ones(3)] * 2, 100)
    conditions = [(0, np.array([0, 1, 0.5])), (1, np.array([1.0, 0, 0]))]
    members, estimates = np.array([[[0, 1], [1, -1], [-1, -1]]]), np.array([[0.2, 0.3, 1]])
    errors = []
    for weights, shares in models:
        one, other = conditions[0][1] @ shares[:3], shares[3]
        errors.append(np.array([weights @ (one * other), weights @ other, 1]) - estimates[0])
    expected = np.mean([np.outer(each, each) for each in errors], axis=0)
    found = replicates.covariance(Events(conditions, members, estimates))
    assert found[0] == pytest.approx(expected, abs=2e-4)


def test_a_marginal_of_a_release_keeps_its_columns_replicates(tmp_path):
    release = vm.load(SAMPLE)
    release.marginal(columns=["diagnosis"]).save(tmp_path / "m.vmine")
    found = []
    for density in (release.density, vm.load(tmp_path / "m.vmine").density):
        column, code = density.domain.items["diagnosis=copd"]
        condition = column, np.eye(density.domain.sizes[column])[code]
        events = Events([condition], np.zeros((1, 1, 1), np.int32), np.array([[0.1]]))
        found.append(density.uncertainty.covariance(events).item())
    assert found[0] == pytest.approx(found[1]) and found[0] > 0


@pytest.mark.parametrize("fault", ["cut", "nan", "lookups", "classes"])
def test_damaged_replicates_are_refused(tmp_path, fault):
    with zipfile.ZipFile(SAMPLE) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document, numbers = json.loads(members["model.json"]), members["uncertainty.bin"]
    document["uncertainty"]["classes"] += fault == "classes"
    document["uncertainty"]["lookups"][0] += [0] * (fault == "lookups")
    members["model.json"] = json.dumps(document)
    members["uncertainty.bin"] = {"cut": numbers[2:], "nan": b"\xff\x7f" + numbers[2:]}.get(
        fault, numbers
    )
    with zipfile.ZipFile(tmp_path / "m.vmine", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(vm.InputError, match="damaged"):
        vm.load(tmp_path / "m.vmine")


def test_what_goes_with_one_code_of_a_pool_is_uncertain():
    # Both classes hold the pool of column 0, and column 1 tells them apart.
    model = LatentClasses(np.array([0.5, 0.5]), np.array([[1.0, 1], [1, 0], [0, 1]]))
    lookups, shares = [np.zeros(2, int), np.arange(2)], [np.full(2, 0.5), np.ones(2)]
    replicates = Replicates.of([model] * 20, lookups, shares, 100)
    conditions = [(0, np.array([1.0, 0])), (1, np.array([1.0, 0]))]
    events = Events(conditions, np.array([[[0, 1], [0, -1]]]), np.array([[0.25, 0.5]]))
    slope = np.array([2, -1])  # Of the confidence, which is 0.5.
    assert slope @ replicates.covariance(events)[0] @ slope > 0.2**2
