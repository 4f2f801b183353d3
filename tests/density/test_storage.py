"""The model file."""

import io
import json
import stat
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.damage import damaged_bytes, damaged_documents
from tests.density import naive


@pytest.fixture(scope="module")
def table():
    ages = np.random.default_rng(0).integers(18, 90, 400)
    return naive.random_table(0, [3, 2, 3], 400, empty=0.05).assign(age=ages)


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "m.vmine"
    vm.learn(table, chains=2).save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def works_or_is_refused(content, path):
    path.write_bytes(content)
    try:
        model = vm.load(path)
    except vm.InputError as error:
        assert str(path) in str(error)
    else:
        assert model.describe()["chains"] > 0
        assert model.sample(5).num_rows == 5


def test_a_loaded_model_scores_alike_and_only_its_owner_reads_it(saved, table, tmp_path):
    loaded = vm.load(saved)
    assert np.array_equal(
        loaded.score_samples(table), vm.learn(table, chains=2).score_samples(table)
    )
    assert naive.file_bytes(loaded, tmp_path) == saved.read_bytes()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("part", "leaf", "number", "fault"),
    [
        ("column", False, 4, "bad split"),
        ("column", False, -2, "bad split"),
        ("value", False, 99, "bad split"),
        ("child", False, 0, "bad tree"),
        ("child", False, 2**31 - 1, "bad tree"),
        ("child", False, 2, "bad tree"),
        ("child", True, -1, "bad leaves"),
        ("child", True, 1, "bad leaves"),
        ("child", True, 999, "bad leaves"),
    ],
)
def test_an_index_that_leaves_its_tree_is_refused(saved, tmp_path, part, leaf, number, fault):
    model = vm.load(saved)
    tree = max(model.density.chains[0], key=lambda tree: len(tree.counts))
    getattr(tree, part)[np.flatnonzero((tree.column < 0) == leaf)[0]] = number
    model.save(tmp_path / "m.vmine")
    with pytest.raises(vm.InputError, match=fault):
        vm.load(tmp_path / "m.vmine")


def test_a_tree_may_test_only_earlier_columns(saved, tmp_path):
    model = vm.load(saved)
    tree = max(model.density.chains[0], key=lambda tree: len(tree.counts))
    tree.column[0], tree.value[0] = tree.target, 1
    model.save(tmp_path / "m.vmine")
    with pytest.raises(vm.InputError, match="bad split"):
        vm.load(tmp_path / "m.vmine")


def test_foreign_cut_and_newer_files_are_told_apart(saved, tmp_path):
    members = members_of(saved)
    newer = json.dumps({**json.loads(members["model.json"]), "version": 99})
    for content, message in [
        (b"a,b\n1,2\n", "not a Veilmine model"),
        (b"", "not a Veilmine model"),
        (saved.read_bytes()[:-200], "damaged"),
        (packed({**members, "model.json": newer}), "version 99.*Upgrade"),
        (packed({**members, "counts.float64": bytes(1 << 24)}), "too large"),
    ]:
        (tmp_path / "m.vmine").write_bytes(content)
        with pytest.raises(vm.InputError, match=message):
            vm.load(tmp_path / "m.vmine")


@given(st.data())
@settings(max_examples=100)
def test_damaged_bytes_never_get_past_the_reader(saved, tmp_path, data):
    members = members_of(saved)
    name = data.draw(st.sampled_from([None, *members]))
    content = data.draw(damaged_bytes(members[name] if name else saved.read_bytes()))
    works_or_is_refused(packed({**members, name: content}) if name else content, tmp_path / "m")


@given(st.data())
@settings(max_examples=300)
def test_a_damaged_document_never_gets_past_the_reader(saved, tmp_path, data):
    members = members_of(saved)
    document = data.draw(damaged_documents(json.loads(members["model.json"])))
    works_or_is_refused(packed({**members, "model.json": json.dumps(document)}), tmp_path / "m")
