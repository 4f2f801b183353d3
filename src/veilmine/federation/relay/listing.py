"""The cards that a relay admits, read again whenever their files change."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from veilmine.errors import InputError
from veilmine.federation.store import documents
from veilmine.federation.store.cards import CARD, Card


class Listing:
    """The `cards`, by name, in some files and in the `*.json` files of some folders."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._stamps = self._stamp()
        self.cards = self._read(_raise)
        if not self.cards:
            raise InputError(f"There is no card in {paths[0]}. Name the sites' card.json files.")

    def refresh(self, complain: Callable[[str], None]) -> bool:
        """Return whether the cards have changed. One that cannot be used is no longer listed."""
        if (stamps := self._stamp()) == self._stamps:
            return False
        before, self._stamps, self.cards = self.cards, stamps, self._read(complain)
        return self.cards != before

    def _files(self) -> list[Path]:
        groups = (sorted(p.glob("*.json")) if p.is_dir() else [p] for p in self._paths)
        return [file for group in groups for file in group]

    def _stamp(self) -> dict[Path, tuple[int, ...]]:
        stamps: dict[Path, tuple[int, ...]] = {}
        for file in self._files():
            with suppress(OSError):
                found = file.stat()
                stamps[file] = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return stamps

    def _read(self, complain: Callable[[str], None]) -> dict[str, Card]:
        cards: dict[str, Card] = {}
        disputed = set()
        for file in self._files():
            try:
                card = documents.read(file, CARD, fix="Ask that site for its card.json.")
            except InputError as error:
                complain(str(error))
                continue
            if cards.setdefault(card.name, card).fingerprint != card.fingerprint:
                disputed.add(card.name)
                complain(f"{file} has another key for {card.name} than another card. Remove one.")
        return {name: card for name, card in cards.items() if name not in disputed}


def _raise(complaint: str) -> None:
    raise InputError(complaint)
