import gzip
import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

import veilmine as vm
from tests.sequences import naive

COLUMNS = {"person": "who", "time": "when", "item": "what"}
ROWS = st.lists(
    st.tuples(st.sampled_from("pqrst"), st.integers(0, 9), st.sampled_from([*"abc", None])),
    min_size=1,
    max_size=30,
)
pytestmark = pytest.mark.filterwarnings("ignore:No sequence", "ignore:Skipped the title")


def frame(rows):
    return pd.DataFrame(rows, columns=list(COLUMNS.values()))


def find(rows, **options):
    return vm.find_sequences(frame(rows), **COLUMNS, **options)


def supports(found):
    return {each.steps: round(each.support * found.people) for each in found}


@settings(max_examples=40)
@given(ROWS, st.integers(1, 3), st.sampled_from([None, 1, 3]), st.sampled_from([1, 1 << 21]))
def test_every_figure_is_that_of_the_definition(rows, least, within, at_once):
    people = naive.events_by_person(rows)
    expected = naive.sequences(people, least, 4, within)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veilmine.itemsets.prefixes.projection._ENTRIES_AT_ONCE", at_once)
        found = find(rows, min_count=least, max_len=4, within=within)
    order = sorted(expected, key=lambda steps: (-len(expected[steps]), len(steps), steps))
    assert [each.steps for each in found] == order and found.people == len(people)
    for each in found:
        held = len(expected[each.steps])
        before, back = (
            len(naive.holders(people, own, within)) for own in (each.steps[:-1], each.steps[::-1])
        )
        assert (
            each.support,
            each.confidence,
            each.reverse_support,
            each.median_gap,
        ) == pytest.approx(
            (
                held / len(people),
                held / before,
                back / len(people),
                naive.median_gap(people, each.steps, within),
            )
        )
        assert each.support_low <= each.support <= each.support_high


@settings(max_examples=25)
@given(ROWS, st.integers(1, 12), st.sampled_from([None, 2]), st.sampled_from(["", "a", "ab"]))
def test_top_and_with_only_cut_the_whole_list(rows, top, within, required):
    rows = [*rows, ("u", 0, "a"), ("u", 0, "b")]
    whole = [each.steps for each in find(rows, min_count=1, max_len=4, within=within)]
    found = find(rows, top=top, max_len=4, within=within, with_items=list(required))
    assert [each.steps for each in found] == [s for s in whole if set(required) <= set(s)][:top]


def test_it_agrees_with_prefixspan_where_no_times_tie():
    prefixspan, rng = pytest.importorskip("prefixspan"), random.Random(1)
    lists = [rng.choices("abcdef", [6, 4, 3, 2, 1, 1], k=rng.randrange(12)) for _ in range(200)]
    theirs = {tuple(steps): n for n, steps in prefixspan.PrefixSpan(lists).frequent(6) if steps[1:]}
    assert supports(vm.find_sequences(lists, min_count=6)) == theirs


@pytest.mark.parametrize(("ahead", "behind"), [(9, 1), (12, 4), (30, 14)])
def test_significance_is_the_sign_test_among_those_with_one_order(ahead, behind):
    lists = [["a", "b"]] * ahead + [["b", "a"]] * behind + [["a", "b", "a"]] * 500
    found = {each.steps: each.significant for each in vm.find_sequences(lists, max_len=2)}
    p_value = binomtest(ahead, ahead + behind, alternative="greater").pvalue
    assert found == {("a", "b"): p_value <= 0.05 / 4, ("b", "a"): False, ("a", "a"): False}


def test_events_in_random_order_give_no_significant_sequence():
    rng = random.Random(2)
    lists = [rng.sample(range(40), 6) for _ in range(2000)]
    found = vm.find_sequences(lists, min_count=24)  # Only those that chance favoured are listed.
    assert len(found) > 100 and not any(each.significant for each in found)


@pytest.mark.parametrize(
    ("first", "soon", "late", "options"),
    [
        ("2024-03-01", "2024-03-02", "2024-04-01", {}),
        ("28/02/2024 10:00", "01/03/2024 09:00", "02/04/2024 09:00", {}),
        ("01/02/2024", "02/02/2024", "01/03/2024", {"date_order": "dmy"}),
        ("2024-03-01T10:00:00.25", "2024-03-01T10:00:00.5", "2024-03-09T00:00:00", {}),
        ("2024-10-27T02:45+02:00", "2024-10-27T02:15+01:00", "2024-11-01T00:00+01:00", {}),
        (datetime(2024, 1, 1), datetime(2024, 1, 3), datetime(2024, 1, 3, 0, 1), {}),
        (20240131, 20240201, 20240301, {}),
        ("20240131235900", "20240201000100", "20240301000000", {}),
        (timedelta(0), timedelta(1), timedelta(5), {}),
        ("2024-03-01", "2024-03-02", "2024-04-01", {"within": np.timedelta64(1, "D")}),
        ("0.1", "0.4", "10", {"within": 0.3}),
    ],
)
def test_times_in_any_spelling(first, soon, late, options):
    rows = [("NA", soon, "b"), ("NA", first, "a"), ("q", first, "a"), ("q", late, "b")]
    assert supports(find(rows, **{"within": "2d", **options})) == {("a", "b"): 1}


def test_a_file_as_users_save_it(tmp_path):
    text = "Visits\n\nWho;When;What\n7;1,5;Fever\n7;2;rash\n\n8;1;fever\n8;10;rash\n9;;\n;3;rash\n"
    (tmp_path / "log.csv").write_text(text)
    with pytest.warns(vm.VeilmineWarning, match="Left out 1 event"):
        found = vm.find_sequences(tmp_path / "log.csv", **COLUMNS)
    assert (found.people, supports(found)) == (3, {("fever", "rash"): 2})


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (("2024-01-01", "2024-01-02", "soon"), {}, "line 4: cannot read the time= 'soon'"),
        (("1", "", "2"), {}, "line 3: the event has no time="),
        (("01/02/2024", "02/02/2024", "03/02/2024"), {}, "line 2.*date_order="),
        (("1", "2", "3"), {"within": "1d"}, "plain numbers"),
        (("2024-01-01",) * 3, {"within": 7}, "needs a unit"),
        (("20240131",) * 3, {"within": 7}, "needs a unit"),
        (("1", "2", "3"), {"item": "wht"}, "'wht' in time= or item="),
        (("1", "2", "3"), {"with_items": "z"}, "Unknown.*'z'"),
        (("1", "2", "3"), {"time": "who"}, "three different columns"),
        (("1", "2", "3"), dict.fromkeys(COLUMNS), "line 1 is no SPMF sequence"),
    ],
)
def test_bad_input_is_named(tmp_path, times, options, message):
    (tmp_path / "log.csv").write_text("who,when,what\n" + "".join(f"p,{t},a\n" for t in times))
    with pytest.raises(vm.InputError, match=message):
        vm.find_sequences(tmp_path / "log.csv", **COLUMNS | options)


def test_an_explosion_is_refused_and_top_avoids_it(monkeypatch):
    monkeypatch.setattr("veilmine.sequences.growth.MAX_SEQUENCES", 5000)
    lists = [list(range(40))] * 3
    with pytest.raises(vm.InputError, match="max_len=N, top=K"):
        vm.find_sequences(lists, min_support=0.5)
    assert len(vm.find_sequences(lists, top=900)) == 900


def test_spmf_files_are_read_and_written(tmp_path):
    lines = "@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n1 -1 2 3 -1 -2\n<1> 1 2 -1 <9> 3 -1 -2\n\n-2\n"
    (tmp_path / "in.txt.gz").write_bytes(gzip.compress(lines.encode()))
    found = vm.find_sequences(tmp_path / "in.txt.gz", within=5)
    assert (found.people, supports(found)) == (3, {("tea", "2"): 1, ("tea", "3"): 1})
    vm.find_sequences([[1, {2, 3}], [1, 3]], min_count=2).save(tmp_path / "out.spmf")
    assert (tmp_path / "out.spmf").read_text() == "1 -1 3 -1 #SUP: 2\n"


@pytest.mark.filterwarnings("ignore:.*1 of the first 3 items")
def test_a_hierarchy_adds_groups_or_replaces_events():
    lists, groups = (
        [["tea", "jam"], ["mate", "jam"]],
        {"item": ["tea", "mate"], "sort": ["hot"] * 2},
    )
    assert supports(vm.find_sequences(lists, hierarchy=groups, min_count=2)) == {
        ("sort=hot", "jam"): 2
    }
    found = vm.find_sequences([["tea", "jam", "mate"]], hierarchy=groups, level="sort")
    assert supports(found) == {("hot", "hot"): 1}


def test_a_hierarchy_of_other_events_is_refused():
    with pytest.raises(vm.InputError, match="knows no item of the data, such as 'a'"):
        vm.find_sequences([["a", "b"]], hierarchy={"c": "x"})
