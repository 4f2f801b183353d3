"""`LocalNames`: how a site's columns, values and items differ from the agreed ones."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

from veilmine._runtime.documents import Record
from veilmine.errors import InputError
from veilmine.io.names import find_name, name_key


class LocalNames(Record, frozen=True):
    """The owner's `rename` and `recode`. Both are keyed by the spelling in the site's own files."""

    rename: dict[str, str] = msgspec.field(default_factory=dict)
    """The agreed name of a column or, in baskets, of an item. Several items may become one."""
    recode: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)
    """For a column, the agreed spelling of some values; "" makes one missing."""

    def __bool__(self) -> bool:
        return bool(self.rename or self.recode)

    @classmethod
    def of(cls, rename: Any, recode: Any, *, baskets: bool) -> Self:
        """Return the checked keywords of `Site.share`. `recode` may use either name of a column."""
        names = _texts(rename or {}, 'rename must map local names to agreed ones: {"sexe": "sex"}.')
        if not all([*names, *names.values()]):
            raise InputError("`--rename` needs a name on both sides. `--drop` leaves a column out.")
        if baskets and recode:
            raise InputError("`--recode` is for the values of a table. For items, use `--rename`.")
        for side in () if baskets else (names, names.values()):
            if len(set(map(name_key, side))) < len(names):
                raise InputError("`--rename` names a column twice. Give each column one name.")
        wrong = 'recode must map each column\'s values to agreed ones: {"sex": {"w": "female"}}.'
        if not isinstance(recode or {}, Mapping):
            raise InputError(wrong)
        values: dict[str, dict[str, str]] = {}
        for column, own in (recode or {}).items():
            local = cls(names).local(str(column)) or str(column)
            values.setdefault(find_name(local, list(values)) or local, {}).update(
                _texts(own, wrong)
            )
        return cls(names, values)

    def agreed(self, column: str) -> str:
        """Return what the sites call one of this site's columns."""
        found = find_name(column, list(self.rename))
        return column if found is None else self.rename[found]

    def local(self, agreed: str) -> str | None:
        """Return this site's column of that agreed name; None if the name has been given up."""
        by_agreed = {new: old for old, new in self.rename.items()}
        if (found := find_name(agreed, list(by_agreed))) is not None:
            return by_agreed[found]
        return None if find_name(agreed, list(self.rename)) else agreed

    def values_of(self, column: str) -> dict[str, str]:
        """Return the recoded values of one of this site's columns."""
        return self.recode.get(find_name(column, list(self.recode)) or column, {})


def _texts(pairs: Any, wrong: str) -> dict[str, str]:
    if not isinstance(pairs, Mapping) or any(isinstance(v, Mapping) for v in pairs.values()):
        raise InputError(wrong)
    return {str(old).strip(): "" if new is None else str(new).strip() for old, new in pairs.items()}
