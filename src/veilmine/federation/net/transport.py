"""Frames over mutual TLS 1.3 between pinned cards, on a TCP socket or a relay's tunnel."""

import asyncio
import ssl
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from veilmine.federation.protocol.channel import CHALLENGE_BYTES, Channel, Letter, new_challenge
from veilmine.federation.relay.causes import RelayError, cause_of
from veilmine.federation.store.cards import Card, Identity, host_and_port

if TYPE_CHECKING:
    from veilmine.federation.relay.client import Tunnel

GREETING = b"veilmine 1\n"
"""It numbers the framing. The protocol's version is in each header, where a refusal can name it."""
HANDSHAKE_SECONDS = 10
CLOSING_SECONDS = 1
PROBE_SECONDS = 2
BUFFER_BYTES = 1 << 20


class BrokenError(Exception):
    """A connection failed. The text completes a sentence that starts with the peer's name."""


class ByteStream(NamedTuple):
    """The bytes to and from a peer, and the `tunnel` that carries them if a relay does."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    tunnel: "Tunnel | None" = None


def tls_context(key_file: Path, peers: Collection[Card], *, serving: bool) -> ssl.SSLContext:
    """Return a TLS context that accepts only the cards' certificates, and no authority."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serving else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    if serving:
        context.num_tickets = 0
    context.load_cert_chain(key_file)
    if peers:
        context.load_verify_locations(cadata="".join(card.certificate for card in peers))
    return context


class Connection:
    """A mutually authenticated connection. `bytes_sent` counts frames, without what TLS adds."""

    def __init__(self, stream: ByteStream, channel: Channel) -> None:
        self._reader, self._writer, self._tunnel = stream
        self._channel = channel
        self.peer = channel.peer
        self.bytes_sent = 0

    def send(self, letter: Letter) -> None:
        """Send without waiting: one vector at most is under way, which bounds the buffer."""
        frame = self._channel.seal(letter)
        if not self._writer.is_closing():
            self._writer.writelines([len(frame).to_bytes(4), frame])
            self.bytes_sent += 4 + len(frame)

    async def receive(self) -> Letter:
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            self._channel.check_size(size)
            frame = await self._reader.readexactly(size)
        except ssl.SSLError:
            raise BrokenError("sent bytes that were altered on their way") from None
        except (OSError, EOFError):
            raise _broken(self._tunnel, "closed its connection") from None
        return self._channel.open(frame)

    async def close(self) -> None:
        """Close, with only a moment for what is unsent: the peer may be stalled."""
        self._writer.close()
        try:
            with suppress(OSError):
                await asyncio.wait_for(self._writer.wait_closed(), CLOSING_SECONDS)
        finally:
            self._writer.transport.abort()


async def dial(identity: Identity, key_file: Path, peer: Card) -> Connection:
    context = tls_context(key_file, [peer], serving=False)
    another_key = BrokenError(f"has another key at {peer.address} than the one on its card")
    tunnel = None
    try:
        if peer.relayed:
            from veilmine.federation.relay.client import call

            tunnel = await call(peer.address, identity, peer.name)
            way: dict[str, Any] = {"sock": tunnel.socket, "server_hostname": ""}
        else:
            way = dict(zip(("host", "port"), host_and_port(peer.address), strict=True))
        reader, writer = await asyncio.open_connection(**way, ssl=context, limit=BUFFER_BYTES)
    except RelayError as error:
        raise BrokenError(f"cannot be reached: {error}") from None
    except ssl.SSLCertVerificationError:
        raise another_key from None
    except (OSError, UnicodeError) as error:
        raise _broken(tunnel, f"cannot be reached at {peer.address} ({cause_of(error)})") from None
    try:
        if _presented(writer, [peer]) is None:
            raise another_key
        try:
            # In TLS 1.3 a client is done before the server has judged its certificate.
            greeting = await reader.readexactly(len(GREETING) + CHALLENGE_BYTES)
        except (OSError, EOFError):
            raise _broken(
                tunnel, f"did not accept the key of {identity.name}; it must trust that site's card"
            ) from None
        if not greeting.startswith(GREETING):
            raise BrokenError("speaks another version of the protocol")
    except BaseException:
        writer.transport.abort()
        raise
    channel = Channel(identity, peer, greeting[len(GREETING) :])
    return Connection(ByteStream(reader, writer, tunnel), channel)


async def accept(
    identity: Identity, key_file: Path, trusted: Collection[Card], stream: ByteStream
) -> Connection:
    """Answer a TLS handshake. Await nothing first, or the stream would take its first bytes."""
    context, writer = tls_context(key_file, trusted, serving=True), stream.writer
    unknown_key = BrokenError("has an unknown or changed key")
    try:
        await writer.start_tls(context, ssl_handshake_timeout=HANDSHAKE_SECONDS)
    except ssl.SSLCertVerificationError:
        raise unknown_key from None
    except OSError as error:
        raise BrokenError(f"did not complete a TLS 1.3 handshake ({cause_of(error)})") from None
    if (peer := _presented(writer, trusted)) is None:
        raise unknown_key
    challenge = new_challenge()
    writer.write(GREETING + challenge)
    return Connection(stream, Channel(identity, peer, challenge))


async def silent_relays(addresses: Collection[str]) -> list[str]:
    """Return those of the relays that accept no connection within a moment."""
    if not addresses:
        return []
    from veilmine.federation.relay.client import answers

    heard = await asyncio.gather(*(answers(address, PROBE_SECONDS) for address in addresses))
    return sorted(address for address, ok in zip(addresses, heard, strict=True) if not ok)


def _presented(writer: asyncio.StreamWriter, cards: Collection[Card]) -> Card | None:
    """Return the card whose very certificate the peer showed, not one that its key signed."""
    session = writer.get_extra_info("ssl_object")
    shown = session and session.getpeercert(binary_form=True)
    return next((c for c in cards if ssl.PEM_cert_to_DER_cert(c.certificate) == shown), None)


def _broken(tunnel: "Tunnel | None", otherwise: str) -> BrokenError:
    """Return the error for a stream that has ended, which names the relay if that ended it."""
    return BrokenError(f"was cut off: {tunnel.failure}" if tunnel and tunnel.failure else otherwise)
