"""One spelling for labels and items that differ only in letter case or spaces."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints
from veilmine._runtime.progress import note
from veilmine.errors import warn
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.cells import chosen, text_array
from veilmine.io.names import name_key

_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{3,}(?![^\W_])|^(?i:no|ja|s[ií]|ok|na|n/a)$")


def label_key(label: str) -> str:
    """What two spellings of one value share. In a code such as `Aa` or `85123a`, case matters."""
    words = _LETTERS.findall(label)
    regular = all(word.islower() or word.isupper() or word.istitle() for word in words)
    return (
        " ".join(label.lower().split())
        if regular and _WORD.search(label.rpartition("=")[2])
        else label
    )


def places_in_any_case(texts: pa.Array, labels: Sequence[str]) -> Ints:
    """The place of each text among the labels, failing that by its `label_key`, or else -1."""
    known = text_array(labels)
    places = numbers_of(pc.index_in(texts, known), null=-1).astype(np.int64)
    if (places < 0).any():
        alike = places < 0
        alike[alike] = flags_of(pc.is_in(_loosely(chosen(texts, alike)), _loosely(known)))
        by_key = {label_key(each): at for at, each in enumerate(labels if alike.any() else ())}
        places[alike] = [
            by_key.get(label_key(each), -1) for each in chosen(texts, alike).to_pylist()
        ]
    return places


def _loosely(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_upper(texts), r"[\s\pZ\v\x1c-\x1f\x85]", "")


def one_spelling(counts: Mapping[str, float]) -> dict[str, str]:
    """For each label, the commonest of those with its `label_key`; of equals, the lower case."""
    keys = {label: label_key(label) for label in counts}
    best = {keys[label]: label for label in sorted(counts, key=lambda each: (counts[each], each))}
    return {label: best[key] for label, key in keys.items()}


class Spellings:
    """Gives the labels of a column, batch by batch, one spelling each, and tells what it did."""

    def __init__(self, holder: str) -> None:
        self._holder, self._told = holder, set[bool]()
        self._chosen: dict[str, str] = {}
        self._by_key: dict[str, str] = {}
        self._alike: dict[str, str] = {}

    def of(self, counts: Mapping[str, float]) -> list[str]:
        """The spelling of each label: that of earlier batches, or else its `one_spelling`."""
        new = {label: rows for label, rows in counts.items() if label not in self._chosen}
        for label in new.keys() & set(filter(str.isdecimal, new)):
            self._chosen[label] = label
            del new[label]
        for label, best in one_spelling(new).items():
            self._chosen[label] = own = self._by_key.setdefault(label_key(label), best)
            other = self._alike.setdefault(name_key(label).removesuffix("."), own)
            if own != label:
                self._tell(f"{label[:60]!r} as {own[:60]!r}", merged=True)
            elif other != own:
                self._tell(f"{other[:60]!r} and {own[:60]!r}", merged=False)
        return [self._chosen[label] for label in counts]

    def _tell(self, pair: str, *, merged: bool) -> None:
        if merged not in self._told and merged:
            note(f"{self._holder}: read {pair}, and likewise wherever only letter case differs.")
        elif merged not in self._told:
            warn(f"{self._holder}: both {pair} occur, and count as two values.")
        self._told.add(merged)
