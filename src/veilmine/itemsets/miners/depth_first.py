"""All, closed or maximal itemsets by depth-first search on bitsets, as in Eclat and LCM.

Each item, rarest first, is the root of the itemsets in which it is the rarest. In sparse rows a
root gets bitsets of its own from occurrence lists; in dense ones all roots share them.

An item that costs an itemset (almost) no support must be in every closed superset. So it is added
at once or, if an earlier branch has dealt with it, ends this branch. For maximal itemsets, the
search greedily finds remaining items that are frequent together, and skips their subsets.
"""

from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Indexes, Ints
from veilmine._runtime.compiled import lean_kernel, popcount
from veilmine._runtime.threads import check_stop, parallel_map, thread_count
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.indexes.occurrences import Occurrences
from veilmine.itemsets.miners.search import Search, TooManyItemsets
from veilmine.itemsets.sets import Counted, distinct, empty_sets, pad_itemsets, stack_counted

Places = NDArray[np.uint32]

_ALL, _CLOSED, _MAXIMAL = range(3)
_KINDS = {"all": _ALL, "closed": _CLOSED, "maximal": _MAXIMAL}
# A frame: its non-zero words, the length of its itemset, and places among its candidates: the next
# to branch on (those before it are left out), from where to take all up to the end of the branches
# at once, that end, and the end of the candidates.
_WORDS, _LENGTH, _NEXT, _LEAP, _STOP, _END = range(6)
# A walk: its depth, the results and their items in the buffers, its visits, and the words read.
_DEPTH, _RESULTS, _FILLED, _VISITS, _WORK = range(5)
_RESULTS_A_CALL = 1 << 14
_WORK_A_CALL = 1 << 26
_WORK_FOR_THREADS = 1 << 21
_VISITS_A_RESULT = 25


@dataclass(frozen=True, eq=False)
class Roots:
    """The frequent items that a search may add, rarest first, and the rows to count them in."""

    index: Bitsets | Occurrences
    """Bitsets number the items as `items` does; occurrence lists, by their place here."""
    items: Ints
    supports: Ints
    total: int


def depth_first(search: Search, roots: Roots, tolerance: float) -> Counted:
    """The itemsets of `search.kind`, in no order, with the empty one if it is of that kind.

    An itemset is closed if each item that keeps it frequent costs it more than `tolerance` of its
    support. Only for "all" do items exclude each other, by `search.extents`.
    """
    tolerance = float(tolerance) if search.kind == "closed" else 0.0
    found = _Job(search, roots, search.kind, tolerance).run()
    if not tolerance:
        return found
    # That search also drops an itemset for a near-equal superset just below the threshold. Such an
    # itemset is either maximal, or has a frequent superset that is nearer still.
    longest = _Job(replace(search, found=0), roots, "maximal", 0.0).run()
    sets, counts = stack_counted([found, longest])
    first = distinct(sets)
    return sets[first], counts[first]


@dataclass
class _Job:
    """One search, whose roots the threads take in turn."""

    search: Search
    roots: Roots
    kind: str
    tolerance: float
    visits: int = 0
    lock: Lock = field(default_factory=Lock)

    def run(self) -> Counted:
        roots, parts = self.roots, list[Counted]()
        near = roots.total - roots.supports <= self.tolerance * roots.total
        if self.kind == "all" or not (near.any() if self.kind == "closed" else len(near)):
            parts.append((empty_sets(1), np.array([roots.total])))
        waiting, first = iter(range(len(roots.items) * (self.search.max_len > 0))), _Walk(self)
        for root in waiting:  # A small search needs no threads, and compiling hears Ctrl-C here.
            first.descend(root)
            if first.work > _WORK_FOR_THREADS:
                break
        else:
            return stack_counted(parts + first.results())

        def finish(walk: _Walk) -> list[Counted]:
            for root in waiting:
                walk.descend(root)
            return walk.results()

        walks = [first, *(_Walk(self) for _ in range(thread_count() - 1))]
        return stack_counted(parts + [part for own in parallel_map(finish, walks) for part in own])

    def record(self, results: int, visits: int) -> None:
        with self.lock:
            self.search.record(results)
            self.visits += visits
            if self.visits > _VISITS_A_RESULT * self.search.limit:
                raise TooManyItemsets(
                    f"The search for {self.search.kind} itemsets stopped after trying "
                    f"{_VISITS_A_RESULT * self.search.limit:,} others. {self.search.advice}"
                )


class _Walk:
    """One thread's stack and results. The kernel returns whenever either is full, or it is time."""

    def __init__(self, job: _Job) -> None:
        self._job, self._parts, self.work = job, list[Counted](), 0
        search, size = job.search, len(job.roots.items)
        self._least = search.min_count - job.tolerance * search.min_count
        self._numbers = job.roots.items.astype(np.int32)
        own = np.arange(size).repeat(2).reshape(-1, 2)
        self._extents = search.extents if job.kind == "all" else own
        self._all = np.arange(size, dtype=np.int32)
        self._scratch, self._state = np.zeros(size, np.int64), np.zeros(5, np.int64)
        self._path = np.empty(size, np.int32)
        self._found = np.empty(16 * _RESULTS_A_CALL + size, np.int32)
        self._sizes = np.empty((_RESULTS_A_CALL, 2), np.int64)
        self._stack = _new_stack(size, 0)

    def descend(self, root: int) -> None:
        """Find the itemsets whose rarest item is `root`."""
        job, index, state = self._job, self._job.roots.index, self._state
        if isinstance(index, Bitsets):
            bits, digits, items, place = index.bits, index.digits, self._all, root
        else:
            lowest = root if job.kind == "all" else 0
            bits, digits, items, place = index.around(root, lowest, self._least, self._scratch)
        if len(digits) > self._stack[-1].shape[1]:
            self._stack = _new_stack(len(self._all), len(digits))
        rows = self._numbers if isinstance(index, Bitsets) else self._all
        given = bits, digits, rows, items, self._numbers, self._extents, place
        asked = job.search.min_count, job.search.max_len, _KINDS[job.kind], job.tolerance
        state[_DEPTH] = -1
        while True:
            check_stop()
            own: list[Any] = [state, *self._stack, self._path, self._found, self._sizes]
            self.work += _search(*given, *asked, *own)
            if state[_DEPTH] < 0:
                return
            self._flush()
            if state[_DEPTH] + 3 >= len(self._stack[0]):
                self._stack = [np.vstack([levels, levels]) for levels in self._stack]

    def results(self) -> list[Counted]:
        self._flush()
        return self._parts

    def _flush(self) -> None:
        state, search = self._state, self._job.search
        lengths, counts = self._sizes[: state[_RESULTS]].T
        if self._job.kind == "all" and 2 ** int(lengths.max(initial=0)) - 1 > search.limit:
            raise search.too_many()  # The subsets of one itemset are too many already.
        self._job.record(len(counts), int(state[_VISITS]))
        self._parts.append((pad_itemsets(self._found[: state[_FILLED]], lengths), counts.copy()))
        state[_RESULTS:] = 0


def _new_stack(items: int, words: int) -> list[Any]:
    """A few levels of the kernel's frames, candidates, supports, places and words."""
    widths, kinds = (6, items, items, words, words), ("i8", "i4", "i8", "u4", "i8")
    return [np.empty((8, width), kind) for width, kind in zip(widths, kinds, strict=True)]


@lean_kernel
def _weigh(
    bits: Ints, item: int, digits: Ints, places: Places, words: Ints, level: int, size: int
) -> int:
    """The weight of the rows of a level that hold the item."""
    total, own, row = 0, np.uint64(level), np.uint64(item)
    if size == len(digits):  # This loop vectorises.
        for at in range(size):
            total += popcount(words[own, at] & bits[row, at]) << (digits[at] & 63)
    else:
        for at in range(size):
            place = places[own, at]
            total += popcount(words[own, at] & bits[row, place]) << (digits[place] & 63)
    return total


@lean_kernel
def _loss(
    bits: Ints,
    item: int,
    digits: Ints,
    places: Places,
    words: Ints,
    level: int,
    size: int,
    most: float,
) -> int:
    """The weight of the rows of a level that lack the item, or some of it that is above `most`."""
    total, own, row = 0, np.uint64(level), np.uint64(item)
    for at in range(size):
        place = places[own, at]
        total += popcount(words[own, at] & ~bits[row, place]) << (digits[place] & 63)
        if total > most:
            break
    return total


@lean_kernel
def _narrow(
    bits: Ints, item: int, places: Places, words: Ints, level: int, size: int, into: int
) -> int:
    """Fill level `into` with the rows of `level` that hold the item; return its non-zero words."""
    kept, own, other, row = 0, np.uint64(level), np.uint64(into), np.uint64(item)
    for at in range(size):
        place = places[own, at]
        word = words[own, at] & bits[row, place]
        places[other, np.uint64(kept)], words[other, np.uint64(kept)] = place, word
        kept += word != 0
    return kept


@lean_kernel
def _search(
    bits: Ints,
    digits: Ints,
    rows: Indexes,
    items: Indexes,
    numbers: Indexes,
    extents: Ints,
    root: int,
    min_count: int,
    max_len: int,
    kind: int,
    tolerance: float,
    state: Ints,
    frames: Ints,
    candidates: Indexes,
    supports: Ints,
    places: Places,
    words: Ints,
    path: Indexes,
    found: Indexes,
    sizes: Ints,
) -> int:
    """Go on from `state`, or start at `root` if its depth is -1, as it is again at the end.

    Candidate `c` has the bitset `bits[rows[c]]`, and is item `items[c]` of `numbers` and `extents`.
    Returns the number of words read.
    """
    depth, results, filled, work = state[_DEPTH], state[_RESULTS], state[_FILLED], 0
    slack = tolerance * min_count  # A loss that is within the tolerance of any frequent superset.
    if depth < 0:
        depth = 0
        for at in range(len(digits)):
            places[0, at], words[0, at] = at, -1
        for at in range(len(items)):
            candidates[0, at] = at
        frames[0, _WORDS], frames[0, _LENGTH], frames[0, _NEXT] = len(digits), 0, root
        frames[0, _LEAP], frames[0, _STOP], frames[0, _END] = root, root + 1, len(items)
    while depth >= 0:
        first, end, below = frames[depth, _NEXT], frames[depth, _END], depth + 1
        if first == frames[depth, _STOP]:
            depth -= 1
            continue
        full = results == len(sizes) or filled + len(path) > len(found)
        if full or depth + 3 >= len(frames) or state[_WORK] + work > _WORK_A_CALL:
            break
        after = frames[depth, _STOP] if first == frames[depth, _LEAP] else first + 1
        frames[depth, _NEXT] = after
        length, size = frames[depth, _LENGTH] + after - first, frames[depth, _WORDS]
        if length > max_len:
            continue
        state[_VISITS] += 1
        work += (end + 4) * (size + 8)
        known = first != frames[depth, _LEAP] and kind != _MAXIMAL
        is_leaf = known and kind == _ALL and (after == end or length == max_len)
        last, count = 0, supports[depth, first]
        for at in range(first, after):
            last = candidates[depth, at]
            path[length - after + at] = numbers[items[last]]
            if not is_leaf:
                source = depth if at == first else below
                size = _narrow(bits, rows[last], places, words, source, size, below)
        if not known:
            count = _weigh(bits, rows[last], digits, places, words, below, size)
        if count < min_count:
            continue

        # The candidates below: those left out, then the forced ones, then the rest, rarest first.
        kept, wanted, hopeless = 0, True, False
        for at in range(first if kind != _ALL else 0):
            other = candidates[depth, at]
            # Finding that an item costs too much is quick. Only a root drops the rare ones.
            most = tolerance * count if depth else count - min_count + slack
            loss = _loss(bits, rows[other], digits, places, words, below, size, most)
            if loss <= slack:
                hopeless = True
                break
            if count - loss >= min_count - slack:
                wanted = wanted and loss > tolerance * count
                candidates[below, kept], supports[below, kept] = other, -2
                kept += 1
        if hopeless:
            continue
        left_out, forced = kept, 0
        for at in range(after, end if kind != _ALL or length < max_len else 0):
            other = candidates[depth, at]
            one, two = items[other], items[last]
            if extents[one, 0] <= extents[two, 1] and extents[two, 0] <= extents[one, 1]:
                continue
            support = _weigh(bits, rows[other], digits, places, words, below, size)
            if support < min_count - slack:
                continue
            if kind != _ALL:
                wanted = wanted and kind == _CLOSED and count - support > tolerance * count
                if support < min_count:
                    hopeless = hopeless or count - support <= slack
                    left_out, support = left_out + 1, -2
                elif count - support <= slack:
                    forced, support = forced + 1, -1
            place = kept
            while place > 0 and supports[below, place - 1] > support:
                candidates[below, place] = candidates[below, place - 1]
                supports[below, place] = supports[below, place - 1]
                place -= 1
            candidates[below, place], supports[below, place] = other, support
            kept += 1
        if hopeless:
            continue
        for at in range(left_out - 1 if wanted and kind == _MAXIMAL else -1, -1, -1):
            other = candidates[below, at]
            if _weigh(bits, rows[other], digits, places, words, below, size) >= min_count:
                wanted = False
                break
        if wanted:
            for at in range(length):
                place = filled
                for each in range(length):
                    place += path[each] < path[at]
                found[place] = path[at]
            sizes[results, 0], sizes[results, 1] = length, count
            results, filled = results + 1, filled + length
        if kept == left_out:
            continue

        leap, stop = (left_out, left_out + forced) if forced else (kept, kept)
        if kind == _MAXIMAL and not forced:
            source, rest = below, size
            for at in range(kept - 1, left_out - 1, -1):
                other = candidates[below, at]
                if _weigh(bits, rows[other], digits, places, words, source, rest) >= min_count:
                    rest = _narrow(bits, rows[other], places, words, source, rest, below + 1)
                    source, leap = below + 1, leap - 1
                    for place in range(at, leap):
                        candidates[below, place] = candidates[below, place + 1]
                    candidates[below, leap] = other
        depth = below
        frames[depth, _WORDS], frames[depth, _LENGTH], frames[depth, _NEXT] = size, length, left_out
        frames[depth, _LEAP], frames[depth, _STOP], frames[depth, _END] = leap, stop, kept
    state[_DEPTH], state[_RESULTS], state[_FILLED] = depth, results, filled
    state[_WORK] += work
    return work
