"""Strategies that damage a stored file, as bytes or as a JSON document."""

import copy

from hypothesis import strategies as st

_WRONG = [None, True, -1, 0, 0.5, 10**30, 1e308, float("nan"), "", "x", "\ud800", [], [[]], {}]


@st.composite
def damaged_bytes(draw, content):
    """Some bytes replaced, dropped or added."""
    start = draw(st.integers(0, len(content) - 1))
    length = draw(st.sampled_from([0, 1, 4, len(content)]))
    new = draw(st.binary(min_size=length, max_size=length) if length < 5 else st.binary(max_size=4))
    return content[:start] + (new or b"\xff") + content[start + length :]


@st.composite
def damaged_documents(draw, document):
    """One value, at any depth, removed or replaced by a wrong one."""
    document = parent = copy.deepcopy(document)
    while True:
        key = draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not (parent[key] and isinstance(parent[key], dict | list) and draw(st.integers(0, 4))):
            break
        parent = parent[key]
    if draw(st.integers(0, 6)):
        parent[key] = draw(st.sampled_from(_WRONG))
    else:
        del parent[key]
    return document
