"""Who a site is: its private key, and the public card that it hands to its partners."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from veilmine._runtime.documents import Format, Record
from veilmine.errors import InputError
from veilmine.federation.store.documents import Name, checked_name


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(
        r"(?:\[([0-9A-Fa-f:.]{2,45})]|([\w.-]{1,253})):(\d{1,5})", address, re.ASCII
    )
    if found is None or not 0 < int(found[3]) < 2**16:
        raise InputError(
            f"An address is HOST:PORT, such as mining.example.org:7400, not {address[:80]!r}."
        )
    return found[1] or found[2], int(found[3])


class Card(Record, frozen=True, dict=True):
    """A site's public card. The certificate ties its name to its key, but not its address."""

    name: Name
    address: str
    certificate: str

    def __post_init__(self) -> None:
        host_and_port(self.address)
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

    @cached_property
    def key(self) -> Ed25519PublicKey:
        key = x509.load_pem_x509_certificate(self.certificate.encode()).public_key()
        assert isinstance(key, Ed25519PublicKey)
        return key

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the name and key, which owners compare to know that a card is genuine."""
        return _fingerprint(self.name, self.key)

    def signed(self, purpose: str, content: bytes | memoryview, signature: bytes) -> bool:
        """Whether this site made `signature`, for that purpose."""
        try:
            self.key.verify(signature, _statement(purpose, content))
        except InvalidSignature:
            return False
        return True


CARD = Format(Card, "card", "veilmine-card", version=1, decode=msgspec.json.decode)


@dataclass(frozen=True, repr=False)
class Identity:
    card: Card
    key: Ed25519PrivateKey

    @classmethod
    def generate(cls, name: str, address: str) -> Self:
        host_and_port(address)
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

    def to_pem(self) -> bytes:
        """The key and the certificate, as TLS wants them."""
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return key + self.card.certificate.encode()

    def sign(self, purpose: str, content: bytes | memoryview) -> bytes:
        return self.key.sign(_statement(purpose, content))


def _statement(purpose: str, content: bytes | memoryview) -> bytes:
    """Return the bytes to sign. TLS signs only text that starts with spaces, so none clash."""
    return f"veilmine {purpose}\0".encode() + hashlib.sha256(content).digest()


def _fingerprint(name: str, key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw() + name.encode()).hexdigest()


def _subject(name: str, key: Ed25519PublicKey) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _fingerprint(name, key))])
