"""Agreeing on a fresh key with every other site of a group."""

import hashlib
from collections.abc import Sequence

import msgspec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veilmine.federation.protocol.masking import Masks
from veilmine.federation.protocol.messages import Offer, Propose, ProtocolError, Roster
from veilmine.federation.store.cards import Card, Identity


def digest(*records: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(records, order="deterministic")).digest()


class KeyAgreement:
    """One site's X25519 exchange for one roster. `terms` covers the proposal and the group."""

    def __init__(
        self,
        identity: Identity,
        proposal: Propose,
        roster: Roster,
        group: Sequence[Card],
        *,
        holds_data: bool,
        colluders: int | None = None,
    ) -> None:
        self.group, self.terms = group, digest(proposal, roster).hex()
        self._seat = [card.name for card in group].index(identity.name)
        self._secret: X25519PrivateKey | None = X25519PrivateKey.generate()
        key = self._secret.public_key().public_bytes_raw()
        signature = identity.sign("key", self._signed(key, holds_data, colluders))
        self.offer = Offer(key, holds_data, signature, colluders)

    @property
    def predecessor(self) -> Card:
        return self.group[self._seat - 1]

    @property
    def successor(self) -> Card:
        return self.group[(self._seat + 1) % len(self.group)]

    def is_genuine(self, card: Card, offer: Offer) -> bool:
        signed = self._signed(offer.key, offer.holds_data, offer.colluders)
        return card.signed("key", signed, offer.signature)

    def masks(self, offers: Sequence[Offer]) -> Masks:
        """Derive the masks from all offers. This uses the secret up, so it works only once."""
        secret, self._secret = self._secret, None
        if secret is None or len(offers) != len(self.group) or offers[self._seat] != self.offer:
            raise ProtocolError("keys that are not those of this group")
        salt, keys = digest(self.terms, offers), []
        for seat, (card, offer) in enumerate(zip(self.group, offers, strict=True)):
            if not self.is_genuine(card, offer):
                raise ProtocolError(f"a key that {card.name} has not signed for this run")
            if seat != self._seat:
                try:
                    shared = secret.exchange(X25519PublicKey.from_public_bytes(offer.key))
                except ValueError:
                    raise ProtocolError(f"a weak key of {card.name}") from None
                pair = b"veilmine masks" + bytes(sorted((seat, self._seat)))
                keys.append(HKDF(SHA256(), 32, salt, pair).derive(shared))
        return Masks(keys[self._seat :], keys[: self._seat], opens=self._seat == 0)

    def _signed(self, key: bytes, holds_data: bool, colluders: int | None) -> bytes:
        return digest(self.terms, key, holds_data, *([colluders] if colluders else []))
