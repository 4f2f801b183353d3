"""How a site proves its card to a relay, what it may ask, and how the relay says no."""

import logging
import re
import secrets
from enum import IntEnum
from typing import Any, Literal

import msgspec

from veilmine._runtime.documents import Record
from veilmine.federation.store.cards import Card, Identity
from veilmine.federation.store.documents import Label, Name

VERSION = 1
GRANTED = b"ok"
CHUNK_BYTES = 1 << 18
"""The most that one WebSocket message holds."""
ANSWER_SECONDS = 10
"""For each step of opening a connection."""
SILENCE_SECONDS = 60
"""After which an end that answers no ping, or takes no bytes, is given up."""
RETRY_SECONDS = 4
"""The longest pause between a site's attempts to reach its relay."""

_SIGNATURE = 64
_GREETING = re.compile(rb"veilmine relay (\d{1,9})\n.{16}", re.DOTALL)

_LOGGER = logging.getLogger(__name__)
# Every port scan would print a traceback.
_LOGGER.addFilter(lambda record: "opening handshake failed" not in str(record.msg))

WEBSOCKET: dict[str, Any] = {
    "compression": None,
    "max_size": CHUNK_BYTES,
    "max_queue": 1,
    "open_timeout": ANSWER_SECONDS,
    "close_timeout": ANSWER_SECONDS,
    "ping_interval": SILENCE_SECONDS / 3,
    "ping_timeout": SILENCE_SECONDS,
    "logger": _LOGGER,
}
"""The settings of both ends. With them a connection buffers under 2 MB."""


class Refusal(IntEnum):
    """The relay's WebSocket close codes. The words are the site's own, and never the relay's."""

    MALFORMED = 4000
    UNLISTED = 4001
    PEER_UNLISTED = 4002
    ABSENT = 4003
    UNANSWERED = 4004
    TAKEN = 4005
    BUSY = 4006
    IDLE = 4007


class RelayRequest(Record, frozen=True):
    """The first message of a connection to a relay.

    A site may `wait` for calls, `call` the site named in `subject`, `answer` the call whose ticket
    is in `subject`, or `check` whether it is waiting on another connection.
    """

    site: Name
    verb: Literal["wait", "call", "answer", "check"]
    subject: Label = ""

    def signed(self, identity: Identity, greeting: bytes) -> bytes:
        content = msgspec.json.encode(self)
        return identity.sign("relay", greeting + content) + content


def new_greeting() -> bytes:
    """Return the relay's first message: its version and a fresh challenge."""
    return b"veilmine relay %d\n" % VERSION + secrets.token_bytes(16)


def version_in(greeting: bytes | str) -> int | None:
    found = _GREETING.fullmatch(greeting) if isinstance(greeting, bytes) else None
    return int(found[1]) if found else None


def read_request(message: bytes) -> RelayRequest:
    """Return the request in a message, not yet proved, or raise `ValueError`."""
    try:
        return msgspec.json.decode(message[_SIGNATURE:], type=RelayRequest)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def proves(message: bytes, card: Card, greeting: bytes) -> bool:
    """Whether the card's key signed this request, in answer to this greeting."""
    return card.signed("relay", greeting + message[_SIGNATURE:], message[:_SIGNATURE])
