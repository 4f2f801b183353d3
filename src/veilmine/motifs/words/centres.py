"""From word counts to patterns: the centres of the kernel density. No readings are involved.

A word's score is `sum(K(d / r) / K(0))` over the windows. Words are too many to list, so a
branch-and-bound search lists those above a threshold, which falls until enough centres are found.
It never falls below 1, because a centre beats a word that was seen, and that scores at least 1.
"""

import math
from bisect import insort
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.errors import InputError
from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words.kernels import KERNELS
from veilmine.motifs.words.word_counts import Letters, WordCounts, letters_of

MAX_STEPS = 4_000_000_000
MAX_LISTED = 2**21
_STEPS_A_CALL = 20_000_000  # Python answers Ctrl-C only between the calls of a kernel.
_CLOSE = 1e-9  # Float scores closer than this share are compared exactly.


class Centre(NamedTuple):
    """A word that beats all others within the radius; `windows` are nearer than that."""

    code: int
    density: float
    windows: int


class _Rank(NamedTuple):
    """Sorts the winner first: by exact score, then exact occurrences, then the alphabet."""

    minus_score: int
    minus_seen: int
    code: int
    windows: int


def find_centres(words: WordCounts, parameters: MotifParameters) -> list[Centre]:
    """The `top` densest centres with at least `min_count` windows, densest first."""
    if words.total < parameters.min_count:
        return []
    density = _Density(words, parameters)
    # With no neighbours to add to it, a score is a count.
    floor = 1.0 if parameters.reach else float(parameters.min_count)
    threshold = max(floor, float(np.sort(words.counts)[-parameters.top :][0]))
    while len(best := density.centres_from(threshold)) < parameters.top and threshold > floor:
        threshold = max(floor, threshold / 3)
    unit = density.weights[0] * words.total * density.radius / KERNELS[parameters.kernel].peak
    return [Centre(rank.code, float(-rank.minus_score / unit), rank.windows) for rank in best]


class _Density:
    def __init__(self, words: WordCounts, parameters: MotifParameters) -> None:
        self.words, self.parameters = words, parameters
        self.radius, self.reach = parameters.exact_radius, parameters.reach
        weight, ratio = KERNELS[parameters.kernel].weight, self.radius.as_integer_ratio()
        self.weights = [weight(square, *ratio) for square in range(self.reach + 1)]
        self.letters = letters_of(words.codes, parameters.word, parameters.alphabet)
        self.no_scores = np.zeros(len(words.codes))
        self.near = np.empty((2, len(words.codes)), np.int64)
        self.stack = np.empty((parameters.word * parameters.alphabet + 1, 4), np.int64)

    def centres_from(self, threshold: float) -> list[_Rank]:
        """The best centres among the words that score at least `threshold`."""
        asked = self.parameters
        codes, windows, seen, scores = self._listed(threshold * (1 - 2 * _CLOSE))
        letters = letters_of(codes, asked.word, asked.alphabet)
        order = np.flatnonzero((windows >= asked.min_count) & (scores >= threshold * (1 - _CLOSE)))
        order = order[np.lexsort((-seen[order], -scores[order]))]
        rivals = np.empty((2, len(codes)), np.int64)
        limit = min(math.floor(self.radius**2), self.reach + 1)

        @cache
        def rank(index: int) -> _Rank:
            score = self._exact_score(letters[index])
            return _Rank(-score, -int(seen[index]), int(codes[index]), int(windows[index]))

        best: list[int] = []
        for index in map(int, order):
            score = scores[index]
            if len(best) == asked.top:
                last = best[-1]
                whole = seen[last] == windows[last] and seen[index] == windows[index]
                if whole or score < scores[last] * (1 - _CLOSE):
                    break
            ceiling = score * (1 + _CLOSE)
            size = _within(letters, letters[index], limit, scores, ceiling, self.stack, rivals)
            if size < 0:
                continue
            tied = rivals[0, :size][scores[rivals[0, :size]] >= score * (1 - _CLOSE)]
            if all(rank(index) <= rank(other) for other in tied.tolist()):
                insort(best, index, key=rank)
                del best[asked.top :]
        return [rank(index) for index in best]

    def _exact_score(self, word: Letters) -> int:
        """The score in the units of `weights`."""
        size = _within(self.letters, word, self.reach, self.no_scores, 1.0, self.stack, self.near)
        windows = np.zeros(self.reach + 1, np.int64)
        np.add.at(windows, self.near[1, :size], self.words.counts[self.near[0, :size]])
        return sum(int(windows[square]) * self.weights[square] for square in windows.nonzero()[0])

    def _listed(self, threshold: float) -> tuple[Ints, Ints, Ints, Floats]:
        """Code, windows, exact occurrences and score of each word from `threshold` up."""
        asked, words = self.parameters, self.words
        if self.reach == 0:
            chosen = words.counts >= threshold
            counts = words.counts[chosen]
            return words.codes[chosen], counts, counts, counts.astype(np.float64)
        weights = np.array([weight / self.weights[0] for weight in self.weights])
        room = min(asked.word_space, MAX_LISTED)  # Pages that are never written take no memory.
        listed, scores = np.empty((3, room), np.int64), np.empty(room)
        near = np.empty((asked.word + 1, len(words.codes), 2), np.int32)
        near[0, :, 0], near[0, :, 1] = np.arange(len(words.codes)), 0
        path = np.zeros((4, asked.word + 1), np.int64)
        columns = np.ascontiguousarray(self.letters.T)
        path[1, 0] = len(words.codes)
        given = columns, words.counts, asked.alphabet, weights, threshold
        depth = size = 0
        for _ in range(MAX_STEPS // _STEPS_A_CALL):
            depth, size = _search(*given, near, path, listed, scores, depth, size)
            if depth < 0 or size < 0:
                break
        if depth >= 0:
            raise InputError(
                f"`--radius {asked.radius:g}` reaches too many words around the "
                f"{len(words.codes):,} that were seen. Lower `--radius`, `--word` or `--alphabet`, "
                "or use 'veilmine shapes'."
            )
        return listed[0, :size], listed[1, :size], listed[2, :size], scores[:size]


@kernel
def _search(
    columns: Letters,
    counts: Ints,
    alphabet: int,
    weights: Floats,
    threshold: float,
    near: NDArray[np.int32],
    path: Ints,
    listed: Ints,
    scores: Floats,
    depth: int,
    size: int,
) -> tuple[int, int]:
    """Walk on through the prefixes for a while; return the new `depth` and `size`.

    The depth is -1 at the end of the walk. The size counts the listed words, or is -1 if too many.

    `near[depth]` holds the seen words still in reach of the prefix, with their squared distances
    so far. Distances only grow, so their weights bound the score of every completion. If those
    words all lie to one side of a letter and the kernel falls, a step towards them scores more:
    such a word is listed as a rival, but with no windows, so that it is no candidate.
    """
    upcoming, sizes, prefixes, sloped = path[0], path[1], path[2], path[3]
    steps = 0
    while depth >= 0 and steps < _STEPS_A_CALL:
        letter = upcoming[depth]
        if letter == alphabet:
            depth -= 1
            continue
        upcoming[depth] += 1
        kept = windows = seen = below = above = 0
        bound = 0.0
        for i in range(sizes[depth]):
            index = near[depth, i, 0]
            apart = np.int64(columns[depth, index]) - letter
            square = near[depth, i, 1] + apart * apart
            if square < len(weights):
                near[depth + 1, kept, 0], near[depth + 1, kept, 1] = index, square
                kept += 1
                bound += counts[index] * weights[square]
                windows += counts[index]
                seen += counts[index] * (square == 0)
                below, above = below + (apart < 0), above + (apart > 0)
        steps += sizes[depth] + 4
        if bound < threshold:
            continue
        code = prefixes[depth] * alphabet + letter
        sloped[depth + 1] = sloped[depth] | (below == kept) | (above == kept)
        if depth + 1 < len(columns):
            depth += 1
            upcoming[depth], sizes[depth], prefixes[depth] = 0, kept, code
        elif size == len(scores):
            return depth, -1
        else:
            listed[0, size], listed[2, size], scores[size] = code, seen, bound
            listed[1, size] = 0 if sloped[depth + 1] and weights[-1] < 1 else windows
            size += 1
    return depth, size


@kernel
def _within(
    letters: Letters,
    word: Letters,
    limit: int,
    scores: Floats,
    ceiling: float,
    stack: Ints,
    found: Ints,
) -> int:
    """List the sorted rows within a squared distance of `word`; -1 if one is above `ceiling`."""
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, len(letters), 0, 0
    height, size = 1, 0
    while height:
        height -= 1
        first, end = stack[height, 0], stack[height, 1]
        depth, square = stack[height, 2], stack[height, 3]
        if depth == len(word):
            if scores[first] > ceiling:
                return -1
            found[0, size], found[1, size] = first, square
            size += 1
            continue
        while first < end:
            letter, low, high = letters[first, depth], first + 1, end
            while low < high:
                middle = (low + high) // 2
                if letters[middle, depth] == letter:
                    low = middle + 1
                else:
                    high = middle
            further = square + (np.int64(letter) - np.int64(word[depth])) ** 2
            if further <= limit:
                stack[height, 0], stack[height, 1] = first, low
                stack[height, 2], stack[height, 3] = depth + 1, further
                height += 1
            first = low
    return size
