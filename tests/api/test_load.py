"""Saved results of every kind open whole, or are refused with a clear error."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.damage import damaged_documents

SAMPLES = sorted((Path(__file__).parents[1] / "samples" / "results").glob("*/*.json"))
DAYS = {"window": "1d", "series_id": "meter"}


def holds(new, old):
    """Whether a document has all that an older one has."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_what_any_release_saved_opens_whole(path, tmp_path):
    old, result = json.loads(path.read_text()), vm.load(path)
    document = result.to_dict()
    assert holds(document, old) and document["version"] == 2
    assert isinstance(result, getattr(vm, document["kind"].capitalize()))
    assert len(result) == len(list(result)) == len(result.to_arrow()) > 0
    assert result.guarantee == old.get("guarantee") and str(result)
    result.save(tmp_path / "again.json.gz")
    assert vm.load(tmp_path / "again.json.gz").to_dict() == document


@pytest.mark.parametrize(
    "find",
    [
        lambda at: vm.frequent_itemsets(at / "baskets.txt", baskets=True, top=9, intervals=True),
        lambda at: vm.association_rules(at / "patients.csv", target="diagnosis", intervals=True),
        lambda at: vm.association_rules(at / "patients-release.vmine", min_confidence=0.5),
        lambda at: vm.find_motifs(at / "meter.csv", **DAYS, word=4, tradeoff=True),
        lambda at: vm.find_shapes(at / "meter.csv", **DAYS),
    ],
)
def test_a_loaded_result_is_the_one_that_was_saved(find, examples, tmp_path):
    found = find(examples)
    found.save(tmp_path / "r.json")
    loaded = vm.load(tmp_path / "r.json")
    assert len(found) and loaded.to_dict() == found.to_dict()
    assert loaded.to_pandas().equals(found.to_pandas())
    assert str(loaded).split()[-8:] == str(found).split()[-8:] or found.guarantee


def test_rules_follow_from_saved_itemsets(examples, tmp_path):
    found = vm.frequent_itemsets(examples / "baskets.txt", baskets=True, min_support=0.1)
    found.save(tmp_path / "r.json")
    rules = (
        vm.association_rules(e, min_confidence=0.5) for e in (found, vm.load(tmp_path / "r.json"))
    )
    one, other = ({rule[:2]: round(rule.lift, 9) for rule in each} for each in rules)
    assert one and one == other


@given(st.data())
@settings(max_examples=80)
def test_damage_gives_a_result_that_can_be_used_or_a_clear_error(tmp_path, data):
    document = json.loads(data.draw(st.sampled_from(SAMPLES)).read_text())
    (tmp_path / "r.json").write_text(json.dumps(data.draw(damaged_documents(document))))
    try:
        result = vm.load(tmp_path / "r.json")
    except vm.InputError as error:
        assert "r.json" in str(error)
    else:
        assert str(result) and result.to_dict() and len(result.to_arrow()) == len(result)


def test_a_newer_or_foreign_document_is_named_as_such(tmp_path):
    document = vm.load(SAMPLES[0]).to_dict()
    for other, said in (({**document, "version": 3}, "Upgrade"), ([1], "not a Veilmine result")):
        (tmp_path / "r.json").write_text(json.dumps(other))
        with pytest.raises(vm.InputError, match=said):
            vm.load(tmp_path / "r.json")


def test_a_result_that_cannot_be_applied_says_which_can():
    with pytest.raises(vm.InputError, match="Rules, shapes and sequences can"):
        vm.frequent_itemsets([["tea"]], min_support=0.5).apply([["tea"]])
