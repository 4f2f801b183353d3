"""`Named`: the columns and items that options name, checked before the budget is gone."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from veilmine.checks import as_texts
from veilmine.data.domain import UNKNOWN
from veilmine.data.items import range_of
from veilmine.errors import InputError
from veilmine.io.names import find_name, listing, match_name, name_key
from veilmine.io.options import columns_in

TARGET, GIVEN, WITH, ADJUST = "`--target`", "`--given`", "`--with`", "`--adjust`"
FLAG_PAIRS = (("0", "1"), ("no", "yes"), ("false", "true"), ("n", "y"))

_CONDITION = re.compile(r"(?:!?=|[<>]=?)")
_PROBABILITY = re.compile(r"@[\d.]+$")
_CODE = re.compile(r"[\d+<>]|\b(?:[ivx]+[a-c]?|\w\w?)\b")


class Named(NamedTuple):
    """The `text` of an `option`, and in a table its `column` and any `sign` and `value`."""

    option: str
    text: str
    column: str = ""
    sign: str = ""
    value: str = ""

    def among(self, names: Sequence[str]) -> "Named":
        """The same, split by the names of a table's columns, one of which it must speak of."""
        if whole := find_name(self.text, names):
            return self._replace(column=whole)
        signs = (_CONDITION.match(self.text, at) for at in range(len(self.text)))
        for sign in filter(None, signs if self.option != ADJUST else ()):
            if column := find_name(self.text[: sign.start()], names):
                value = self.text[sign.end() :].strip()
                return self._replace(column=column, sign=sign[0], value=value)
        typed = self.text if self.option == ADJUST else columns_in(self.text)[0]
        return self._replace(column=match_name(typed, names, option=self.option))

    def ends(self) -> list[float]:
        """The finite ends of the range that it names, if it names one."""
        ends = self.sign and range_of(self.column, self.sign, self.value)
        return [each for each in ends or () if abs(each) < 1e300]


def named_in(option: str, given: Any) -> list[Named]:
    """What an option names: texts, or a mapping of columns. Probabilities are left off."""
    texts = as_texts(given)
    if isinstance(given, Mapping):
        texts = tuple(f"{k}={v}" if isinstance(v, str) else str(k) for k, v in given.items())
    return [Named(option, _PROBABILITY.sub("", e) if option == GIVEN else e) for e in texts]


def refuse_misspelled(named: Named, found: Sequence[str]) -> None:
    """Refuse a value that looks like a slip for one that was `found`; any other may just be rare.

    A slip is a flag in another spelling, or one letter off. It is none to differ in a number or a
    short code, in the first letter, as atypical does, or in the last alone, as HepA does.
    """
    key, keys = name_key(named.value), {name_key(each): each for each in found}
    meant = None
    for own in (pair for pair in FLAG_PAIRS if key in pair and keys.keys().isdisjoint(pair)):
        for other in (pair for pair in FLAG_PAIRS if keys.keys() & {*pair}):
            if len(keys.keys() - {*other}) < 2:
                meant = keys.get(other[own.index(key)], other[own.index(key)])
    for close in difflib.get_close_matches(key, keys, cutoff=0.65):
        odd = max((Counter(key) - Counter(close)).total(), (Counter(close) - Counter(key)).total())
        inside = key[0] == close[0] and key[:-1] != close[:-1]
        if odd < 2 and inside and _CODE.findall(key) == _CODE.findall(close):
            meant = meant or keys[close]
    stated = keys.keys() - {mark.lower() for mark in UNKNOWN}
    # Beside two words or more, a flag would be a third kind of answer.
    foreign = any(key in pair and stated.isdisjoint(pair) for pair in FLAG_PAIRS[:3])
    if meant is not None or (
        foreign and sum(not e[0].isdigit() for e in stated) == len(stated) > 1
    ):
        offered = listing(found if meant is None else [meant], " or ")
        raise InputError(
            f"By the noisy counts, {named.column!r} has few rows or none with {named.value!r}. Did "
            f"you mean {offered} in {named.option}? If not, list the values in a public `--schema`."
        )
