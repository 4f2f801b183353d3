import numpy as np
import pandas as pd
import pytest

import veilmine as vm


def test_overlapping_counts_are_covered_once():
    readings = np.random.default_rng(0).normal(size=800)
    found = vm.find_motifs(
        readings, window=4, word=4, alphabet=6, radius=2.2, kernel="uniform", top=20
    )
    covered = len({at.start for pattern in found for at in pattern.occurrences})
    assert covered < sum(pattern.count for pattern in found)
    assert f"cover {covered / 200:.1%} of the windows ({covered}). Above radius 1" in str(found)


def test_unlike_columns_are_not_pooled_in_silence():
    frame = pd.DataFrame({"a": [1, 2, 3, 4] * 9, "b": [100, 300, 200, 400] * 9})
    with pytest.warns(vm.VeilmineWarning, match="unlike scales"):
        vm.find_motifs(frame, window=4, word=2, value="a,b")
    assert not vm.find_motifs(frame, window=4, word=2, value="a,b", normalize="series").notes


def test_a_missing_word_points_to_shapes():
    with pytest.raises(vm.InputError, match="find_shapes"):
        vm.find_motifs([1, 2] * 9, window=4)
