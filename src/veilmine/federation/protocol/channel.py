"""Messages as signed frames on one connection. There is no I/O here.

TLS already guards the wire. The signatures keep these guarantees the protocol's own, whatever
carries it.
"""

import secrets
from typing import Annotated, NamedTuple

import msgspec

from veilmine._runtime.documents import MAX_BYTES, Format, Record
from veilmine.federation.protocol.messages import (
    Finish,
    Keys,
    Message,
    ProtocolError,
    Vector,
    WireCount,
)
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.documents import Name
from veilmine.federation.store.policy import MAX_WORDS

CHALLENGE_BYTES = 16
_SIGNATURE, _LENGTH = 64, 4
MAX_PAYLOAD = 8 * MAX_WORDS + 1024
MAX_FIRST_FRAME = _SIGNATURE + _LENGTH + MAX_BYTES
MAX_FRAME = MAX_FIRST_FRAME + MAX_PAYLOAD


class Letter(NamedTuple):
    message: Message
    payload: bytes | memoryview = b""


class FrameHeader(Record, frozen=True):
    sender: Name
    receiver: Name
    challenge: Annotated[bytes, msgspec.Meta(max_length=CHALLENGE_BYTES)]
    sequence: WireCount
    message: Message


WIRE = Format(FrameHeader, "message", version=3, decode=msgspec.json.decode)
"""The protocol's version. It has no upgrades: all sites of a run speak the same one.

The header and `Decline` are the same in every version, so that an older site can be told why.
"""


class _Versioned(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1, lt=2**31)]


def new_challenge() -> bytes:
    return secrets.token_bytes(CHALLENGE_BYTES)


class Channel:
    """Signs and verifies one connection's frames. A fresh `challenge` shuts out older ones."""

    def __init__(self, identity: Identity, peer: Card, challenge: bytes) -> None:
        self.peer = peer
        self._identity, self._challenge = identity, challenge
        self._sent = self._received = 0
        self._version = WIRE.version

    @property
    def limit(self) -> int:
        """The most bytes that the next frame may have."""
        return MAX_FRAME if self._received else MAX_FIRST_FRAME

    def check_size(self, size: int) -> None:
        if size > self.limit:
            raise ProtocolError(f"an oversized message: {size:,} bytes, of at most {self.limit:,}")

    def seal(self, letter: Letter) -> bytes:
        names = self._identity.name, self.peer.name
        fields = msgspec.structs.asdict(
            FrameHeader(*names, self._challenge, self._sent, letter.message)
        )
        header = msgspec.json.encode({"version": self._version, **fields})
        self._sent += 1
        content = b"".join([len(header).to_bytes(_LENGTH), header, letter.payload])
        return self._identity.sign("message", content) + content

    def open(self, frame: bytes) -> Letter:
        self.check_size(len(frame))
        content = memoryview(frame)[_SIGNATURE:]
        if not self.peer.signed("message", content, frame[:_SIGNATURE]):
            raise ProtocolError("an altered message: its signature does not match")
        end = _LENGTH + int.from_bytes(content[:_LENGTH])
        try:
            header = WIRE.parse(bytes(content[_LENGTH:end]))
        except ValueError as error:
            self._check_version(content[_LENGTH:end])
            raise ProtocolError(f"a message that cannot be used: {error}") from None
        expected = self.peer.name, self._identity.name, self._challenge, self._received
        if (header.sender, header.receiver, header.challenge, header.sequence) != expected:
            raise ProtocolError("a replayed message, or one out of its order")
        if end > len(content) or (
            end < len(content) and not isinstance(header.message, Vector | Keys | Finish)
        ):
            raise ProtocolError("a message whose length does not fit its kind")
        self._received += 1
        return Letter(header.message, content[end:])

    def _check_version(self, header: memoryview) -> None:
        """Refuse another version, and seal the refusal that follows in the older of the two."""
        try:
            theirs = msgspec.json.decode(header, type=_Versioned).version
        except (msgspec.DecodeError, ValueError, RecursionError):
            return
        if theirs != WIRE.version:
            own, self._version = self._identity.name, min(theirs, WIRE.version)
            raise ProtocolError(
                f"a message in version {theirs} of the protocol, and {own} speaks version "
                f"{WIRE.version}. Upgrade Veilmine at "
                f"{self.peer.name if theirs < WIRE.version else own}"
            ) from None
