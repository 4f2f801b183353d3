from dataclasses import replace

import pytest

import veilmine as vm
from veilmine.cli.output import show
from veilmine.series.specs import SeriesOutput

READINGS = [1, 2, 3, 5, 3, 4, 8, 9, 5, 6, 7, 2] * 10


@pytest.mark.parametrize("tradeoff", [False, True])
@pytest.mark.parametrize("name", ["csv", "tsv", "json", "jsonl", "parquet", "txt", "csv.gz"])
def test_save_writes_what_the_command_does(tmp_path, name, tradeoff):
    found = vm.find_motifs(READINGS, window=6, word=3, tradeoff=tradeoff)
    ours, theirs = tmp_path / f"a.{name}", tmp_path / f"b.{name}"
    found.save(ours)
    show(found, SeriesOutput(output=theirs), None)
    assert ours.read_bytes() == theirs.read_bytes() != b""


def test_save_takes_rows_and_refuses_an_unknown_format(tmp_path):
    found = vm.find_motifs(READINGS, window=6, word=3)
    found.save(tmp_path / "a.csv", rows="occurrences")
    assert (tmp_path / "a.csv").read_text().startswith("word,series,start,time\n")
    with pytest.raises(vm.InputError, match=r"End it in one of .*\.txt"):
        found.save(tmp_path / "a.doc")
    assert not (tmp_path / "a.doc").exists()


def test_the_notebook_view_shows_the_patterns_and_escapes_text():
    found = vm.find_motifs(READINGS, window=6, word=3)
    page = replace(found, protection="<b>&\x1b")._repr_html_()
    assert page.count("<tr>") == len(found) + 1 and f">{found[0].word}</td>" in page
    assert r"&lt;b&gt;&amp;\x1b" in page
