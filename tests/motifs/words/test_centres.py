import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.series import naive
from veilmine.errors import InputError
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words import centres
from veilmine.motifs.words.kernels import KERNELS
from veilmine.motifs.words.word_counts import WordCounts, spell


def found(words, **options):
    asked = MotifParameters(window=100, **options)
    places = asked.alphabet ** np.arange(asked.word)[::-1]
    codes = (np.array([list(word.encode()) for word in words]) - ord("a")) @ places
    return [
        (spell(code, asked.word, asked.alphabet), density, count)
        for code, density, count in centres.find_centres(WordCounts.of(codes), asked)
    ]


@settings(max_examples=300)
@given(st.data())
def test_equal_to_enumerating_every_word(data):
    word, alphabet = data.draw(st.sampled_from([(1, 9), (2, 3), (2, 7), (3, 4), (4, 3), (6, 2)]))
    letters = st.tuples(*[st.integers(0, alphabet - 1)] * word)
    words = data.draw(st.lists(st.tuples(letters, st.integers(1, 3)), min_size=1, max_size=12))
    words = [each for each, times in words for _ in range(times)]
    options = {
        "word": word,
        "alphabet": alphabet,
        "radius": data.draw(st.sampled_from([0.5, 1, 1.1, 1.5, 2**0.5, 2, 2.5, 3, 40])),
        "top": data.draw(st.sampled_from([1, 2, 50])),
        "min_count": data.draw(st.integers(1, 3)),
        "kernel": data.draw(st.sampled_from(list(KERNELS))),
    }
    assert found(map(naive.spelled, words), **options) == [
        (naive.spelled(each), pytest.approx(density), count)
        for each, density, count in naive.centres(words, **options)
    ]


def test_a_centre_need_not_occur():
    words = ["abb", "cbb", "bab", "bcb", "bba", "bbc"]
    assert found(words, word=3, radius=2) == [("bbb", 0.25, 6)]


def test_a_tie_goes_to_the_alphabet():
    assert [word for word, *_ in found(["ab", "ab", "aa", "aa"], word=2)] == ["aa"]


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_word_16_with_alphabet_10(radius):
    noise = np.random.default_rng(0).integers(0, 10, (300, 16))
    words = [*map(naive.spelled, noise), *["bcdefghiihgfedcb"] * 4, *["j" * 16] * 3]
    patterns = found(words, word=16, alphabet=10, radius=radius)
    assert [(word, count) for word, _, count in patterns] == [(words[-4], 4), ("j" * 16, 3)]


def test_a_search_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(centres, "MAX_LISTED", 100)
    with pytest.raises(InputError, match="Lower radius="):
        found(["eeeeee"] * 50, word=6, alphabet=10, radius=4)
