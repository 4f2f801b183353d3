import numpy as np
import pytest

from veilmine.errors import InputError
from veilmine.motifs.discovery import motifs_of
from veilmine.motifs.finding import find_motifs
from veilmine.motifs.page import plot_motifs
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.report.plots.pictures import picture_bytes

RAMPS = [1.0, 2, 3, 4] * 3


def test_shapes_occurrences_and_tradeoff_are_drawn():
    found = find_motifs(RAMPS, window=4, word=2, tradeoff=True)
    shape, timeline, tradeoff, _ = plot_motifs(found).axes
    assert [list(line.get_ydata()) for line in shape.lines].count([1, 2, 3, 4]) == 3 + 1
    assert [box.vertices[0, 0] for box in timeline.collections[0].get_paths()] == [0, 1, 2]
    assert list(tradeoff.lines[0].get_ydata()) == [row.privacy_level for row in found.tradeoff]


@pytest.mark.parametrize(("name", "mark"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_files(tmp_path, name, mark):
    plot_motifs(find_motifs(RAMPS, window=4, word=2, normalize="window"), path=tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(mark)


def test_names_stay_text():
    found = find_motifs({"$\\x$--><script>\x1b": RAMPS}, window=4, word=2)
    picture = picture_bytes(plot_motifs(found), "svg")
    assert b"<svg" in picture and b"<script" not in picture and b"\x1b" not in picture


def test_counts_alone_give_the_letters():
    counts = WordCounts.of(np.array([3, 3]))
    found = motifs_of(counts, MotifParameters(window=4, word=2), None)
    (axes,) = plot_motifs(found).axes
    (letters,) = axes.lines
    assert letters.get_ydata() == pytest.approx([-1.15, -1.15, 1.15, 1.15], abs=0.01)


def test_no_pattern_gives_the_reason():
    found = find_motifs(RAMPS, window=12, word=2)
    assert plot_motifs(found).get_supxlabel().replace("\n", " ") == found.why_fewer


def test_another_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png"):
        plot_motifs(find_motifs(RAMPS, window=4, word=2), path=tmp_path / "a.doc")
