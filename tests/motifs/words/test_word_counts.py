import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veilmine.motifs.words.word_counts import WordCounts, spell


def counts(codes):
    return WordCounts.of(np.array(codes, np.int64))


def pairs(words):
    return words.codes.tolist(), words.counts.tolist()


@given(st.lists(st.lists(st.integers(0, 15))))
def test_counts_add_up_sparse_and_as_vectors(parts):
    whole = counts([code for part in parts for code in part])
    assert (
        pairs(WordCounts.sum(map(counts, parts)))
        == pairs(sum(map(counts, parts), WordCounts()))
        == pairs(whole)
    )
    vectors = sum((counts(part).to_vector(16) for part in parts), np.zeros(16, np.int64))
    assert pairs(WordCounts.from_vector(vectors)) == pairs(whole)


def test_negative_noisy_counts_are_left_out():
    assert pairs(WordCounts.from_vector(np.array([-3, 0, 2]))) == pairs(counts([2, 2]))


def test_the_largest_code_is_spelled():
    assert spell(2**63 - 1, 21, 8) == "h" * 21
