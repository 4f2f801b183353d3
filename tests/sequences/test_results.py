import json
from pathlib import Path

import pytest

import veilmine as vm

LISTS = [["a", "b", "c"]] * 30 + [["a", "b"]] * 10 + [["a", "<d>"]] * 20
LOG = "id,day,event\np,1,a\nq,1,a\nq,2,b\nr,1,a\nr,9,c\ns,,\n"
COLUMNS = "--person id --time day --item event"


@pytest.fixture
def saved(veilmine, tmp_path):
    vm.find_sequences(LISTS, within=3).save("s.json")
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "s.json"


def test_a_saved_result_is_the_same_result(saved):
    found, loaded = vm.find_sequences(LISTS, within=3), vm.load(saved)
    assert (list(loaded), loaded.to_dict(), str(loaded)) == (
        list(found),
        found.to_dict(),
        str(found),
    )
    assert found.to_pandas().steps[0] == found[0].steps == ("a", "b")


def test_the_stored_sample_opens_whole():
    sample = Path(__file__).parents[1] / "samples" / "sequences-2.json"
    assert vm.load(sample).to_dict() == json.loads(sample.read_text())


@pytest.mark.parametrize(
    "damage",
    [{"within": "soon"}, {"people": -1}, {"steps": ["a"]}, {"support": 7}, {"significant": "no"}],
)
def test_a_damaged_result_is_refused(saved, damage):
    document = json.loads(saved.read_text())
    (document if damage.keys() <= document.keys() else document["sequences"][0]).update(damage)
    saved.write_text(json.dumps(document))
    with pytest.raises(vm.InputError, match="damaged"):
        vm.load(saved)


def test_apply_suggests_the_next_step_while_there_is_time(saved, veilmine):
    people = json.loads(veilmine(f"apply s.json log.csv {COLUMNS} --top 2 --format json").out)
    assert people["people"] == [
        {"person": "p", "recommended": ["b", "c"], "sequences": []},
        {"person": "q", "recommended": ["c", "<d>"], "sequences": [0]},
        {"person": "r", "recommended": [], "sequences": []},
        {"person": "s", "recommended": [], "sequences": []},
    ]


def test_confirm_counts_the_same_list_in_other_data(saved, veilmine):
    veilmine(f"confirm s.json log.csv {COLUMNS} -o c.json")
    earlier, now = vm.load(saved), vm.load("c.json")
    assert [(each.steps, each.earlier_support) for each in now] == [each[:2] for each in earlier]
    assert [each.support for each in now] == [0.25, 0, 0, 0, 0]
    with pytest.warns(vm.VeilmineWarning, match="Nobody has '<d>'"):
        standing = vm.confirm(earlier, [["a", "b"]] * 9 + [["c", "a"]] * 9, significant=True)
    assert [each.steps for each in standing] == [("a", "b")]
    said = veilmine(f"confirm s.json log.csv {COLUMNS} --epsilon 1", code=2).err
    assert "not mined under differential privacy" in said


def test_the_page_draws_the_longest_paths_and_escapes_events(saved, veilmine):
    veilmine("report s.json -o s.html")
    page = saved.with_suffix(".html").read_text()
    assert 'aria-label="a then b; a then b then c; a then ' in page
    assert ">&lt;d&gt;<" in page and "<d>" not in page
