"""Closed and maximal itemsets by depth-first search, as in LCM.

An item that costs an itemset (almost) no support must be in every closed superset. So it is added
at once or, if an earlier branch has dealt with it, ends this branch, as in LCM. For maximal
itemsets the search also leaps to the union of all remaining items when that is frequent.
"""

from dataclasses import replace

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine.io.arrow import Indexes, Ints
from veilmine.itemsets.bitsets import Bitsets, Places, popcount
from veilmine.itemsets.search import Search, TooManyItemsets
from veilmine.itemsets.sets import Counted, distinct, pad_itemsets, stack_counted, tidy

# A frame: its non-zero words, its candidates, the next to branch on (those before it are left
# out), how many to take at once (0: the branches are done), and the length of its itemset.
_WORDS, _CANDIDATES, _NEXT, _TAKE, _LENGTH = range(5)
_VISITS_A_CALL = 1 << 11
_VISITS_A_RESULT = 10


def mine_closed(
    search: Search, bitsets: Bitsets, items: Ints, *, maximal: bool, tolerance: float
) -> Counted:
    """The closed or maximal itemsets over `items`, which may include the empty one.

    An itemset is closed if each item that keeps it frequent costs it more than `tolerance` of its
    support.
    """
    found = _depth_first(search, bitsets, items, maximal, 0.0 if maximal else float(tolerance))
    if maximal or not tolerance:
        return found
    # That search also drops an itemset for a near-equal superset just below the threshold. Such an
    # itemset is either maximal, or has a frequent superset that is nearer still.
    longest = _depth_first(replace(search, found=0), bitsets, items, True, 0.0)
    sets, counts = stack_counted([found, longest])
    sets = tidy(sets)
    first = distinct(sets)
    return sets[first], counts[first]


def _depth_first(
    search: Search, bitsets: Bitsets, items: Ints, maximal: bool, tolerance: float
) -> Counted:
    bits, weights = bitsets.bits[np.append(items, -1)], 1 << bitsets.digits
    frames = np.zeros((4, 5), np.int64)
    candidates = np.tile(np.arange(len(items), dtype=np.int32), (4, 1))
    places = np.tile(np.arange(len(weights), dtype=np.uint32), (4, 1))
    words = np.tile(bits[-1], (4, 1))
    frames[0] = len(weights), len(items), 0, -1, 0
    path, supports = np.empty(len(items), np.int32), np.empty(len(items), np.int64)
    found = np.empty(16 * _VISITS_A_CALL + len(items), np.int32)
    sizes = np.empty((_VISITS_A_CALL, 2), np.int64)
    job = bits, weights, search.min_count, search.max_len, maximal, tolerance
    depth, visits, parts = 0, 0, []
    while depth >= 0:
        if depth + 2 >= len(frames):
            frames, candidates, places, words = (
                np.vstack([level, level]) for level in (frames, candidates, places, words)
            )
        arguments = *job, depth, frames, candidates, places, words, path, supports, found, sizes
        depth, count, visited = _search(*arguments)
        lengths = sizes[:count, 0]
        parts.append((pad_itemsets(found[: lengths.sum()], lengths), sizes[:count, 1].copy()))
        search.record(count)
        visits += visited
        if visits > _VISITS_A_RESULT * search.limit:
            raise TooManyItemsets(search.limit)
    return stack_counted(parts)


@kernel
def _weigh(item: Ints, weights: Ints, places: Places, words: Ints, size: int) -> int:
    total = 0
    for at in range(size):
        total += weights[places[at]] * popcount(words[at] & item[places[at]])
    return total


@kernel
def _narrow(bits: Ints, items: Indexes, places: Places, words: Ints, level: int, size: int) -> int:
    """Fill the next level with the rows of this one that hold all the `items`."""
    kept = 0
    for at in range(size):
        word, place = words[level, at], places[level, at]
        for item in items:
            word &= bits[item, place]
            if word == 0:
                break
        places[level + 1, kept], words[level + 1, kept] = place, word
        kept += word != 0
    return kept


@kernel
def _search(
    bits: Ints,
    weights: Ints,
    min_count: int,
    max_len: int,
    maximal: bool,
    tolerance: float,
    depth: int,
    frames: Ints,
    candidates: Indexes,
    places: Places,
    words: Ints,
    path: Indexes,
    supports: Ints,
    found: Indexes,
    sizes: Ints,
) -> tuple[int, int, int]:
    """Go on until a buffer is full; return the depth (-1 at the end), the results and visits."""
    results = filled = visits = 0
    slack = tolerance * min_count  # A loss that is within the tolerance of any frequent superset.
    while 0 <= depth < len(frames) - 2 and visits < len(sizes) and filled + len(path) <= len(found):
        frame, offered, own = frames[depth], candidates[depth], candidates[depth + 1]
        if frame[_TAKE] == 0:
            depth -= 1
            continue
        visits += 1
        first, after = frame[_NEXT], frame[_NEXT] + max(frame[_TAKE], 0)
        frame[_NEXT] = after
        frame[_TAKE] = frame[_TAKE] == 1 and after < frame[_CANDIDATES]
        length = frame[_LENGTH] + after - first
        if length > max_len:
            continue
        for at in range(first, after):
            path[frame[_LENGTH] + at - first] = offered[at]
        size = _narrow(bits, offered[first:after], places, words, depth, frame[_WORDS])
        count = _weigh(bits[-1], weights, places[depth + 1], words[depth + 1], size)
        if count < min_count:
            continue

        kept = left_out = forced = 0
        wanted, hopeless = True, False
        for at in range(frame[_CANDIDATES]):
            if first <= at < after:
                continue
            support = _weigh(bits[offered[at]], weights, places[depth + 1], words[depth + 1], size)
            if support < min_count - slack:
                continue
            wanted = wanted and not maximal and count - support > tolerance * count
            if at < first or support < min_count:
                hopeless = count - support <= slack
                if hopeless:
                    break
                left_out += 1
                support = -2
            elif count - support <= slack:
                forced += 1
                support = -1
            place = kept  # Left out, then forced, then the rest from the rarest on.
            while place > 0 and supports[place - 1] > support:
                own[place], supports[place] = own[place - 1], supports[place - 1]
                place -= 1
            own[place], supports[place] = offered[at], support
            kept += 1
        if hopeless:
            continue
        if wanted:
            for at in range(length):
                found[filled + at] = path[at]
            sizes[results, 0], sizes[results, 1] = length, count
            results, filled = results + 1, filled + length
        if kept > left_out:
            depth += 1
            if maximal and kept - left_out > max(forced, 1):
                rest = _narrow(bits, own[left_out:kept], places, words, depth, size)
                if (
                    _weigh(bits[-1], weights, places[depth + 1], words[depth + 1], rest)
                    >= min_count
                ):
                    forced = kept - left_out
            frame = frames[depth]
            frame[_WORDS], frame[_CANDIDATES], frame[_NEXT] = size, kept, left_out
            frame[_TAKE], frame[_LENGTH] = max(forced, 1), length
    return depth, results, visits
