import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine.errors import RefusedError
from veilmine.federation.protocol.masking import Masks, from_bytes, to_bytes
from veilmine.federation.store.policy import MAX_SITES

KEY = bytes(range(32))
LIMIT = 2**63 // MAX_SITES


def summed(one, other):
    first, second = Masks([KEY], [], opens=True), Masks([], [KEY], opens=False)
    total = second.hide(other, 1, b"")
    total += from_bytes(to_bytes(first.hide(one, 1, b"")), like=total)
    return first.open(from_bytes(to_bytes(total), like=total).copy())


@pytest.mark.parametrize(("kind", "limit"), [(np.int64, LIMIT), (object, 2**4000)], ids=str)
@given(data=st.data())
def test_masks_cancel(kind, limit, data):
    number = st.integers(1 - limit, limit - 1)
    pairs = data.draw(st.lists(st.tuples(number, number), min_size=1, max_size=5))
    one, other = np.array(pairs, kind).T
    assert summed(one, other).tolist() == list(map(sum, pairs))


@pytest.mark.parametrize("count", [LIMIT, -LIMIT, -(2**63)])
def test_a_count_that_could_overflow_is_refused(count):
    with pytest.raises(RefusedError, match="overflow"):
        summed(np.array([0, count]), np.array([0, 0]))


def test_no_word_of_a_mask_comes_twice():
    masks, zeros = Masks([KEY], [], opens=False), np.zeros(100_000, np.int64)
    words = np.concatenate([masks.hide(zeros, round, b"") for round in (1, 2)])
    assert len(np.unique(words)) == len(words)
    for round in (1, 2):
        with pytest.raises(RefusedError, match="reuse"):
            masks.hide(zeros, round, b"another question")
