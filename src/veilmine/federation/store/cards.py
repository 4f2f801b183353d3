"""Who a site is: its private key, and the public card that it hands to its partners."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from ipaddress import IPv6Address
from typing import Annotated, Self

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from veilmine._runtime.documents import Format, Record
from veilmine.errors import InputError
from veilmine.federation.store.documents import Name, checked_name

MAX_HANDOVERS = 100
_HOST = r"(?:\[([0-9A-Fa-f:.]{2,45})]|([\w.-]{1,253}))"
_Signature = Annotated[bytes, msgspec.Meta(min_length=64, max_length=64)]


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(rf"{_HOST}:(\d{{1,5}})", address, re.ASCII)
    if found is None or not 0 < int(found[3]) < 2**16:
        raise InputError(
            f"An address is HOST:PORT, such as mining.example.org:7400, not {address[:80]!r}."
        )
    return found[1] or found[2], int(found[3])


def is_relay(address: str) -> bool:
    return address.startswith(("ws://", "wss://"))


def choose_address(address: str | None, relay: str | None) -> str:
    """Return what a card says of where its site is: HOST:PORT, or the URL of its relay."""
    if address is not None and relay is None:
        if is_relay(address):
            raise InputError(f"{address[:80]!r} is the address of a relay. Give it as `--relay`.")
        host_and_port(address)
        return address
    if relay is not None and address is None:
        scheme, separator, rest = relay.strip().partition("://")
        _check_relay(relay := scheme.lower() + separator + rest)
        return relay
    raise InputError(
        "Give either `--address`, where partners reach this site, or `--relay`, to only dial out."
    )


def _check_relay(address: str) -> None:
    found = re.fullmatch(
        rf"wss?://{_HOST}(?::(\d{{1,5}}))?(/[\w./~-]{{0,200}})?", address, re.ASCII
    )
    try:
        if found and 0 < int(found[3] or 1) < 2**16 and (found[2] or IPv6Address(found[1])):
            return
    except ValueError:
        pass
    raise InputError(
        "A relay's address is ws:// or wss:// and then HOST:PORT, such as "
        f"wss://relay.example.org, not {address[:80]!r}."
    )


class Handover(Record, frozen=True):
    """A site's earlier `key`. It and the key after it have both signed that they are one site."""

    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    given: _Signature
    taken: _Signature


class Card(Record, frozen=True, dict=True, omit_defaults=True):
    """A site's public card. The certificate ties its name to its key, but not its address."""

    name: Name
    address: str
    """HOST:PORT, or the URL of the relay at which the site waits."""
    certificate: str
    handovers: Annotated[tuple[Handover, ...], msgspec.Meta(max_length=MAX_HANDOVERS)] = ()
    """The keys that the site had before, the oldest first."""

    def __post_init__(self) -> None:
        (_check_relay if self.relayed else host_and_port)(self.address)
        try:
            certificate = x509.load_pem_x509_certificate(self.certificate.encode())
            certificate.verify_directly_issued_by(certificate)
            key, subject = certificate.public_key(), certificate.subject
        except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
            raise ValueError("its certificate is damaged") from None
        # Text after the first certificate could be a second one, which TLS would then trust too.
        if certificate.public_bytes(Encoding.PEM).decode() != self.certificate:
            raise ValueError("its certificate is damaged")
        if not isinstance(key, Ed25519PublicKey) or subject != _subject(self.name, key):
            raise ValueError("its certificate was not made for its name")
        for handover in reversed(self.handovers):
            earlier = Ed25519PublicKey.from_public_bytes(handover.key)
            terms = _handover_terms(self.name, earlier, key)
            for signer, signature in ((earlier, handover.given), (key, handover.taken)):
                if not _verifies(signer, "handover", terms, signature):
                    raise ValueError("its earlier keys have not signed for its key")
            key = earlier

    @property
    def relayed(self) -> bool:
        return is_relay(self.address)

    @cached_property
    def key(self) -> Ed25519PublicKey:
        key = x509.load_pem_x509_certificate(self.certificate.encode()).public_key()
        assert isinstance(key, Ed25519PublicKey)
        return key

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the name and key, which owners compare to know that a card is genuine."""
        return _fingerprint(self.name, self.key)

    @cached_property
    def first_fingerprint(self) -> str:
        """The fingerprint before any handover, by which histories know a site for good."""
        if not self.handovers:
            return self.fingerprint
        return _fingerprint(self.name, Ed25519PublicKey.from_public_bytes(self.handovers[0].key))

    def signed(self, purpose: str, content: bytes | memoryview, signature: bytes) -> bool:
        """Whether this site made `signature`, for that purpose."""
        return _verifies(self.key, purpose, content, signature)


CARD = Format(
    Card, "card", "veilmine-card", version=2, upgrades={1: dict}, decode=msgspec.json.decode
)


@dataclass(frozen=True, repr=False)
class Identity:
    card: Card
    key: Ed25519PrivateKey

    @classmethod
    def generate(cls, name: str, address: str) -> Self:
        key = Ed25519PrivateKey.generate()
        subject = _subject(checked_name("site", name), key.public_key())
        # Trust ends when a partner removes the card, so no clock has a say in it.
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
            .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .sign(key, None)
        )
        return cls(Card(name, address, certificate.public_bytes(Encoding.PEM).decode()), key)

    @property
    def name(self) -> str:
        return self.card.name

    def successor(self) -> "Identity":
        """Return the same site with a new key, on a card that this key has signed for."""
        if len(self.card.handovers) >= MAX_HANDOVERS:
            raise InputError(
                f"A card holds {MAX_HANDOVERS} earlier keys. Start anew with `--lost`."
            )
        new = self.generate(self.name, self.card.address)
        terms = _handover_terms(self.name, self.card.key, new.card.key)
        signatures = self.sign("handover", terms), new.sign("handover", terms)
        handovers = *self.card.handovers, Handover(self.card.key.public_bytes_raw(), *signatures)
        return Identity(msgspec.structs.replace(new.card, handovers=handovers), new.key)

    def to_pem(self) -> bytes:
        """The key and the certificate, as TLS wants them."""
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return key + self.card.certificate.encode()

    def sign(self, purpose: str, content: bytes | memoryview) -> bytes:
        return self.key.sign(_statement(purpose, content))


def _statement(purpose: str, content: bytes | memoryview) -> bytes:
    """Return the bytes to sign. TLS signs only text that starts with spaces, so none clash."""
    return f"veilmine {purpose}\0".encode() + hashlib.sha256(content).digest()


def _verifies(
    key: Ed25519PublicKey, purpose: str, content: bytes | memoryview, signature: bytes
) -> bool:
    try:
        key.verify(signature, _statement(purpose, content))
    except InvalidSignature:
        return False
    return True


def _handover_terms(name: str, earlier: Ed25519PublicKey, later: Ed25519PublicKey) -> bytes:
    return (_fingerprint(name, earlier) + _fingerprint(name, later)).encode()


def _fingerprint(name: str, key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw() + name.encode()).hexdigest()


def _subject(name: str, key: Ed25519PublicKey) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _fingerprint(name, key))])
