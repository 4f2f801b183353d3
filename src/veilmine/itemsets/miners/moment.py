"""Moment: the closed itemsets of a sliding window, in a closed enumeration tree.

The children of an itemset add one later item each. A stored node is *closed*, or *intermediate* if
a later item is in all of its rows. `held[node, item]` counts the node's rows that hold the item,
and `links[node, item]` says what that child is:

    0          an infrequent gateway: neither it nor anything below it is frequent
    below 0    an unpromising gateway: the earlier item `-link - 1` is in all of its rows, so
               nothing below it is closed
    above 0    a stored node

A row that comes or goes touches only the nodes that it contains. The window itself is read only to
fill in a gateway that has just opened.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from veilmine._runtime.arrays import Flags, Indexes, Ints
from veilmine._runtime.compiled import kernel
from veilmine.errors import InputError
from veilmine.itemsets.sets import PAD, Counted, Sets, stack, tidy

MAX_CELLS = 1 << 27

# For each node; a free node has no rows.
_ROWS, _PARENT, _ITEM = range(3)
# Rows added and removed so far, and the sizes of the stacks of free nodes and of nodes to fill in.
_ADDED, _REMOVED, _FREE, _OPEN = range(4)
_INFREQUENT = 0

_Tree = tuple[Indexes, Indexes, Indexes, Indexes, Ints, Flags]
"""The nodes, `held`, `links`, the stacks, the state, and a flag for each item as scratch space."""


class Moment:
    """The last `window` rows over items below `width`, and what `min_count` of them share."""

    def __init__(self, width: int, window: int, min_count: int) -> None:
        self.window, self.min_count = window, min_count
        self._ring = np.full((window + 1, 1), PAD, np.int32)  # A row comes before one goes.
        self._bits = np.zeros((width, window // 64 + 1), np.int64)
        self._nodes = np.array([[0, -1, PAD]], np.int32)
        self._held, self._links = np.zeros((1, width), np.int32), np.zeros((1, width), np.int32)
        self._stacks = np.zeros((4, 1), np.int32)
        self._state = np.zeros(4, np.int64)
        self._marked = np.zeros(width, np.bool_)

    def push(self, rows: Sets) -> None:
        """Slide the window over these rows, one at a time."""
        if rows.shape[1] > self._ring.shape[1]:
            self._ring = stack([self._ring, rows[:0]])
        rows, first = np.ascontiguousarray(rows), int(self._state[_ADDED])
        sliding = self.window, self.min_count, self._ring, self._bits
        while not _slide(rows, first, *sliding, self._tree()):
            self._grow()

    def closed(self, *, maximal: bool = False) -> Counted:
        """The closed frequent itemsets of the window, or only the maximal ones."""
        nodes = np.flatnonzero(self._nodes[1:, _ROWS]) + 1
        counts = self._nodes[nodes, _ROWS].astype(np.int64)
        steps, above = [self._nodes[nodes, _ITEM]], self._nodes[nodes, _PARENT]
        while above.any():
            steps.append(self._nodes[above, _ITEM])
            above = np.maximum(self._nodes[above, _PARENT], 0)
        sets = np.column_stack(steps)
        absorbed = self._held[nodes] >= (self.min_count if maximal else counts[:, None])
        kept = absorbed.sum(axis=1) == (sets != PAD).sum(axis=1)
        return tidy(sets[kept]), counts[kept]

    def count(self, sets: Sets) -> Ints:
        """The rows of the window that hold each itemset, read off the tree; 0 if infrequent."""
        counts = np.zeros(len(sets), np.int64)
        wanted = np.empty(len(self._bits) + sets.shape[1] + 1, np.int32)
        _look_up(tidy(sets), self._nodes, self._links, wanted, counts)
        return counts

    def _tree(self) -> _Tree:
        return self._nodes, self._held, self._links, self._stacks, self._state, self._marked

    def _grow(self) -> None:
        size = len(self._nodes)
        if 2 * self._held.size > MAX_CELLS:
            raise InputError(
                f"Moment's tree outgrew {size:,} itemsets over {len(self._bits):,} items. "
                "Raise `--min-support` or widen `--window`."
            )
        self._nodes, self._held, self._links = (
            np.vstack([part, np.zeros_like(part)])
            for part in (self._nodes, self._held, self._links)
        )
        self._stacks = np.hstack([self._stacks, self._stacks])
        self._stacks[0, :size] = np.arange(size, 2 * size)[::-1]
        self._state[_FREE] = size


@kernel
def _slide(
    rows: Sets, first: int, window: int, min_count: int, ring: Sets, bits: Ints, tree: _Tree
) -> bool:
    """Return false if the free nodes ran out; a later call goes on from there."""
    nodes, held, links, stacks, state, marked = tree
    while True:
        while state[_OPEN] > 0:
            node = stacks[1, state[_OPEN] - 1]
            item = nodes[node, _ITEM] + 1
            while item < len(bits) and (links[node, item] != 0 or held[node, item] < min_count):
                item += 1
            if item == len(bits):
                state[_OPEN] -= 1
            elif state[_FREE] == 0:
                return False
            else:
                _explore(node, item, ring, bits, tree)
        leaving = state[_ADDED] - state[_REMOVED] > window
        if not leaving and state[_ADDED] - first == len(rows):
            return True
        slot = state[_REMOVED if leaving else _ADDED] % len(ring)
        if not leaving:
            for at in range(ring.shape[1]):
                ring[slot, at] = rows[state[_ADDED] - first, at] if at < rows.shape[1] else PAD
        length = 0
        while length < ring.shape[1] and ring[slot, length] != PAD:
            length += 1
        row = ring[slot, :length]
        for item in row:
            bits[item, slot >> 6] ^= 1 << (slot & 63)
            marked[item] = True
        if leaving:
            _remove(row, min_count, tree)
        else:
            _add(row, min_count, tree)
        for item in row:
            marked[item] = False


@kernel
def _add(row: Indexes, min_count: int, tree: _Tree) -> None:
    """A gateway opens if it becomes frequent, or if the row lacks its witness."""
    nodes, held, links, stacks, state, in_row = tree
    state[_ADDED] += 1
    stacks[2, 0], waiting = 0, 1
    while waiting > 0:
        waiting -= 1
        node, opened = stacks[2, waiting], False
        nodes[node, _ROWS] += 1
        for item in row:
            held[node, item] += 1
            link = links[node, item]
            if link > 0:
                stacks[2, waiting] = link
                waiting += 1
            elif link < 0:
                if not in_row[-link - 1]:
                    links[node, item], opened = _INFREQUENT, True
            elif item > nodes[node, _ITEM] and held[node, item] >= min_count:
                opened = True
        if opened:
            stacks[1, state[_OPEN]] = node
            state[_OPEN] += 1


@kernel
def _remove(row: Indexes, min_count: int, tree: _Tree) -> None:
    """A node turns into a gateway if it becomes infrequent, or only this row lacked an item."""
    nodes, held, links, stacks, state, in_row = tree
    state[_REMOVED] += 1
    stacks[2, 0], waiting = 0, 1
    while waiting > 0:
        waiting -= 1
        node = stacks[2, waiting]
        nodes[node, _ROWS] -= 1
        count, witness = nodes[node, _ROWS], nodes[node, _ITEM] - 1
        while witness >= 0 and (held[node, witness] != count or in_row[witness]):
            witness -= 1
        if witness >= 0:
            links[nodes[node, _PARENT], nodes[node, _ITEM]] = -witness - 1
            _release(node, nodes, links, stacks, state)
            continue
        for item in row:
            held[node, item] -= 1
            link = links[node, item]
            if held[node, item] < min_count:
                links[node, item] = _INFREQUENT
                if link > 0:
                    _release(link, nodes, links, stacks, state)
            elif link > 0:
                stacks[2, waiting] = link
                waiting += 1


@kernel
def _release(top: int, nodes: Indexes, links: Indexes, stacks: Indexes, state: Ints) -> None:
    """Free a node and everything below it; the stack of free nodes doubles as the queue."""
    at = state[_FREE]
    stacks[0, at], end = top, at + 1
    while at < end:
        node = stacks[0, at]
        nodes[node, _ROWS] = 0
        for item in range(nodes[node, _ITEM] + 1, links.shape[1]):
            if links[node, item] > 0:
                stacks[0, end] = links[node, item]
                end += 1
            links[node, item] = _INFREQUENT
        at += 1
    state[_FREE] = end


@kernel
def _explore(parent: int, item: int, ring: Sets, bits: Ints, tree: _Tree) -> None:
    """Count a frequent child's rows in the window, and store it unless it is unpromising."""
    nodes, held, links, stacks, state, own = tree
    node, path = stacks[0, state[_FREE] - 1], stacks[3]
    length, above = 0, parent
    while above > 0:
        path[length] = nodes[above, _ITEM]
        own[path[length]] = True
        length, above = length + 1, nodes[above, _PARENT]
    for other in range(held.shape[1]):
        held[node, other] = 0
    for place in range(bits.shape[1]):
        word = bits[item, place]
        for at in range(length):
            word &= bits[path[at], place]
        while word != 0:
            for other in ring[place * 64 + trailing_zeros(word)]:
                if other == PAD:
                    break
                held[node, other] += 1
            word &= word - 1
    count, witness = held[parent, item], item - 1
    while witness >= 0 and (held[node, witness] != count or own[witness]):
        witness -= 1
    for at in range(length):
        own[path[at]] = False
    if witness >= 0:
        links[parent, item] = -witness - 1
    else:
        links[parent, item] = node
        nodes[node, _ROWS], nodes[node, _PARENT], nodes[node, _ITEM] = count, parent, item
        stacks[1, state[_OPEN]] = node
        state[_FREE] -= 1
        state[_OPEN] += 1


@kernel
def _look_up(sets: Sets, nodes: Indexes, links: Indexes, wanted: Indexes, counts: Ints) -> None:
    """At an unpromising gateway, add its witness, which costs no support, and start again."""
    for row in range(len(sets)):
        length = 0
        while length < sets.shape[1] and sets[row, length] != PAD:
            wanted[length] = sets[row, length]
            length += 1
        node = at = 0
        while at < length:
            link = links[node, wanted[at]]
            if link == _INFREQUENT:
                break
            node, at = link, at + 1
            if link < 0:
                at = length
                while at > 0 and wanted[at - 1] > -link - 1:
                    wanted[at] = wanted[at - 1]
                    at -= 1
                wanted[at], length, node, at = -link - 1, length + 1, 0, 0
        if at == length:
            counts[row] = nodes[node, _ROWS]
