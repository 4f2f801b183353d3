"""Matching the column names that users type to those that the data has."""

import difflib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from veilmine.errors import InputError
from veilmine.io.options import ReadOptions

Pick: TypeAlias = Callable[[Iterable[object]], dict[str, int]]
"""From the names of a source's columns, as written, to the places of those to read, by name."""

GROUP = "`--groups`"
"""The role of a column that joins its basket. It is optional, as an item may be meant."""


def name_key(name: str) -> str:
    """What two spellings of a name share if they differ only in letter case and spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is meant, if there is exactly one; the exact spelling wins."""
    if wanted in names:
        return wanted
    key = name_key(wanted)
    found = [name for name in names if name_key(name) == key]
    return found[0] if len(found) == 1 else None


def match_name(wanted: str, names: Sequence[str], *, option: str = "", what: str = "column") -> str:
    """Like `find_name`, but an unknown name is an error that offers the close ones."""
    if (found := find_name(wanted, names)) is not None:
        return found
    keys = difflib.get_close_matches(name_key(wanted), {name_key(name) for name in names})
    close = [name for key in keys for name in names if name_key(name) == key]
    hint = f"Did you mean {listing(close, ' or ')}?" if close else f"There are: {listing(names)}."
    raise InputError(f"Unknown {what} {wanted!r}{f' in {option}' if option else ''}. {hint}")


def listing(names: Sequence[str], between: str = ", ") -> str:
    """Names for a message, quoted, and cut short if they are many or long."""
    shown = between.join(repr(name[:60]) for name in names[:20])
    return shown + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def chosen_names(names: Sequence[str], options: ReadOptions) -> list[str]:
    """The columns that `columns` and `drop` leave."""
    flag = "`--columns`" if options.schema is None else "`--schema` or `--columns`"
    kept = [
        match_name(name, names, option=options.columns_from or flag) for name in options.columns
    ] or names
    dropped = {match_name(name, names, option="`--drop`") for name in options.drop}
    chosen = [name for name in dict.fromkeys(kept) if name not in dropped]
    if not chosen:
        raise InputError("No column is left to read. Check `--columns` and `--drop`.")
    return chosen


class ColumnPicker:
    """Chooses the columns from a table's first part, and finds the same ones in the others.

    `roles` maps options to the columns that they name, which are read beside the chosen ones.
    """

    def __init__(
        self,
        options: ReadOptions,
        roles: Mapping[str, str] | None = None,
        choose: Callable[[Sequence[str]], Sequence[str]] | None = None,
        most: int | None = None,
    ) -> None:
        self._options, self.roles, self.choose, self._most = options, roles or {}, choose, most
        self.header: list[str] = []
        self.names: list[str] = []
        self.own: list[str] = []
        """The chosen ones of `names`."""
        self.beside: dict[str, str] = {}

    def take(self, chosen: Sequence[str], available: Sequence[str]) -> None:
        """Settle on the `chosen` columns, and find those of the roles."""
        self.beside = {
            role: match_name(name, available, option=role.strip())
            for role, name in self.roles.items()
            if not role.startswith(GROUP) or find_name(name, available)
        }
        dates = self.beside.get("`--period`")
        if dates and [*map(name_key, available)].count(name_key(dates)) > 1:
            raise InputError(  # A ledger would take periods of either for those of one column.
                f"Another column is spelled like {dates!r} but for letter case. Rename one."
            )
        unmined = {name for role, name in self.beside.items() if role != "`--period`"}
        self.header = list(dict.fromkeys([*self.header, *available]))
        self.own = [name for name in chosen if name not in unmined]
        if chosen and not self.own:
            raise InputError(f"No column is left to read besides {listing(sorted(unmined))}.")
        if self._most is not None and len(self.own) > self._most:
            raise InputError(
                f"The table has {len(self.own):,} columns; the limit is {self._most:,}. "
                "Choose some with `--columns`, or read one-hot data as baskets."
            )
        self.names = list(dict.fromkeys([*self.own, *self.beside.values()]))

    def pick(self, available: Sequence[str], source: str) -> list[str]:
        """How `source`, which has the columns `available`, spells each of `names`."""
        if not self.names:
            choose = self.choose or (lambda names: chosen_names(names, self._options))
            self.take([] if self._options.item else choose(available), available)
            return self.names
        exact = set(available)
        found = [name if name in exact else find_name(name, available) for name in self.names]
        lacking = [name for name, match in zip(self.names, found, strict=True) if match is None]
        if lacking:
            raise InputError(
                f"Columns differ: {source} lacks {listing(lacking)}, which earlier rows have. "
                "Choose the common ones with `--columns`."
            )
        known = {*found, *(find_name(name, available) for name in self._options.drop)}
        extra = [name for name in available if name not in known]
        if extra and not (self._options.columns or self._options.item or self.choose):
            raise InputError(
                f"Columns differ: {source} has {listing(extra)}, which earlier rows lack. "
                "Choose the common ones with `--columns`."
            )
        return [name for name in found if name is not None]


def distinct_names(written: Iterable[object]) -> list[str]:
    """Trimmed names: a blank one becomes c3 by its place, and a repeated `a` becomes a_2."""
    names = [
        ("" if name is None else str(name).strip()) or f"c{place}"
        for place, name in enumerate(written, 1)
    ]
    taken = set(names)
    copies: dict[str, int] = {}
    for place, name in enumerate(names):
        if name in copies:
            while names[place] in taken:
                copies[name] += 1
                names[place] = f"{name}_{copies[name]}"
            taken.add(names[place])
        else:
            copies[name] = 1
    return names
