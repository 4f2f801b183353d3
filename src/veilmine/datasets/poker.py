"""Five-card hands from a shuffled deck, laid out as in the UCI Poker Hand data set."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime import progress
from veilmine.datasets.options import GeneratorOptions
from veilmine.io.arrow import arrow_numbers
from veilmine.spec import takes

COLUMNS = (*(f"{part}{card}" for card in range(1, 6) for part in ("suit", "rank")), "hand")

_DEALS_A_BATCH = 1 << 17
# By how many pairs of cards are of equal rank: nothing, pair, two pairs, three, full house, four.
_BY_MATCHES = np.array([0, 1, 2, 3, 6, -1, 7], np.int8)
_STRAIGHT, _FLUSH, _STRAIGHT_FLUSH, _ROYAL_FLUSH = 4, 5, 8, 9
_ACE_HIGH = 0b1111000000001


@takes(GeneratorOptions)
def generate_poker(spec: GeneratorOptions) -> Iterator[pa.RecordBatch]:
    """Arrow batches of five suits (1 to 4) and ranks (1, the ace, to 13), and the hand (0 to 9)."""
    rows, rng = spec.rows, np.random.default_rng(spec.seed)
    with progress.task("Dealing", rows) as advance:
        while rows:
            cards = rng.integers(52, size=(5, _DEALS_A_BATCH), dtype=np.int8)
            cards = cards[:, _matches(cards) == 0][:, :rows]
            suits, ranks = np.divmod(cards, 13)
            columns = [part[card] + 1 for card in range(5) for part in (suits, ranks)]
            columns.append(hand_classes(suits, ranks))
            yield pa.RecordBatch.from_arrays([*map(arrow_numbers, columns)], names=list(COLUMNS))
            rows -= cards.shape[1]
            advance(cards.shape[1])


def _matches(values: NDArray[Any]) -> NDArray[np.int8]:
    matches = np.zeros(values.shape[1], np.int8)
    for one, other in combinations(values, 2):
        matches += one == other
    return matches


def hand_classes(suits: NDArray[Any], ranks: NDArray[Any]) -> NDArray[np.int8]:
    """The class of each hand, from `suits[card, hand]` and `ranks[card, hand]`, counted from 0."""
    classes = _BY_MATCHES[_matches(ranks)]
    held = np.bitwise_or.reduce(1 << ranks.astype(np.int32), axis=0)
    straight = (held == (held & -held) * 0b11111) | (held == _ACE_HIGH)
    flush = (suits == suits[0]).all(axis=0)
    classes[straight], classes[flush] = _STRAIGHT, _FLUSH
    classes[straight & flush] = _STRAIGHT_FLUSH
    classes[flush & (held == _ACE_HIGH)] = _ROYAL_FLUSH
    return classes
