"""Answering the runs that other sites start."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Any

from veilmine._runtime.progress import unobserved
from veilmine.errors import InputError, VeilmineError, as_written
from veilmine.federation.net.driver import Driver, background_loop
from veilmine.federation.net.listening import Stopper, listen_at_relay, listen_on_port
from veilmine.federation.net.transport import (
    HANDSHAKE_SECONDS,
    BrokenError,
    ByteStream,
    Connection,
    accept,
)
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.member import DismissedError, Member
from veilmine.federation.protocol.messages import (
    Decline,
    Link,
    Ping,
    Pong,
    Propose,
    ProtocolError,
    kind_of,
)
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.store import log
from veilmine.federation.store.cards import Identity, is_relay
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import PolicyError
from veilmine.io.output.escaping import escape_controls

MAX_RUNS = 4
"""The most runs that one initiator may have under way."""
_MAX_HANDSHAKES = 256

Watcher = Callable[[str], None]


@contextmanager
def serving(folder: Folder, watcher: Watcher) -> Iterator[str]:
    """Answer runs while the block lasts, and yield the address. `watcher` hears how each ends."""
    with background_loop() as loop:
        try:
            site, card = _Server(folder, watcher), folder.identity().card
            listen = folder.policies(remember=True).listen
            address = card.address if card.relayed or not listen else listen
            stop = asyncio.run_coroutine_threadsafe(site.listen(address), loop).result()
        except VeilmineError as error:
            log.record(folder.log_file, "failed", detail=as_written(error))
            raise
        try:
            yield address
        finally:
            loop.call_soon_threadsafe(stop)


class _Server:
    def __init__(self, folder: Folder, watcher: Watcher) -> None:
        self._folder = folder
        self._watcher: Watcher = lambda line: watcher(escape_controls(line))
        self._strangers: dict[asyncio.Task[Any], None] = {}
        self._runs: dict[Member, tuple[str, Driver]] = {}
        self._notices = log.RateLimit()

    async def listen(self, address: str) -> Stopper:
        if is_relay(address):
            tell = partial(self._notice, "relay")
            return await listen_at_relay(address, self._folder.identity, self._greet, tell)
        try:
            return await listen_on_port(address, self._greet)
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"Cannot listen on {address}: {getattr(error, 'strerror', error)}. If the site is "
                f"not being served already, change 'listen' in {self._folder.policy_file}."
            ) from None

    async def _greet(self, stream: ByteStream) -> None:
        origin = None if stream.tunnel else stream.writer.get_extra_info("peername")
        caller = str((origin or ["A caller"])[0])
        try:
            identity = self._folder.identity()  # The owner may have replaced the key.
            connection = await self._accept(identity, stream)
            caller = connection.peer.name
            await self._route(identity, connection)
            return
        except BrokenError as error:
            self._log_refusal(f"{caller} {as_written(error)}.")
        except (VeilmineError, OSError) as error:
            self._log_refusal(f"{caller} could not be served. {as_written(error)}")
        except asyncio.CancelledError:
            pass  # It is this site's own doing, and asyncio would report it as a fault.
        stream.writer.transport.abort()

    async def _accept(self, identity: Identity, stream: ByteStream) -> Connection:
        """Make the TLS handshake. If too many are pending, the oldest makes room."""
        if len(self._strangers) >= _MAX_HANDSHAKES:
            (oldest := next(iter(self._strangers))).cancel()
            del self._strangers[oldest]
        task = asyncio.current_task()
        assert task is not None
        self._strangers[task] = None
        try:
            trusted = self._folder.trusted().values()
            return await accept(identity, self._folder.key_file, trusted, stream)
        finally:
            self._strangers.pop(task, None)

    async def _route(self, identity: Identity, connection: Connection) -> None:
        name = connection.peer.name
        try:
            letter = await asyncio.wait_for(connection.receive(), 6 * HANDSHAKE_SECONDS)
            match letter.message:
                case Propose() as proposal:
                    await self._take_part(identity, connection, proposal)
                    return
                case Ping():  # From 'veilmine site status'.
                    connection.send(Letter(Pong(0, busy=False)))
                    await connection.close()
                    return
                case Link() as link:
                    for member, (_, driver) in self._runs.items():
                        if member.awaits(name, link):
                            driver.attach(connection)
                            driver.carry_out(member.received(name, letter))
                            return
            raise ProtocolError(f"a message that belongs to no run ({kind_of(letter.message)})")
        except TimeoutError:
            reason = f"{name} sent nothing."
        except ProtocolError as error:
            reason = f"{name} sent {as_written(error)}."
        self._log_refusal(reason)
        connection.send(Letter(Decline.of(reason)))
        await connection.close()

    async def _take_part(
        self, identity: Identity, connection: Connection, proposal: Propose
    ) -> None:
        initiator = connection.peer.name
        if sum(name == initiator for name, _ in self._runs.values()) >= MAX_RUNS:
            raise ProtocolError(f"a proposal while {MAX_RUNS} of its runs are under way")
        participant = SiteParticipant(self._folder, initiator, proposal, self._watcher)
        member = Member(identity, participant, time.monotonic, initiator, proposal)
        driver = Driver(
            member, identity, self._folder.key_file, _on_a_thread, timeout=proposal.timeout
        )
        self._runs[member] = initiator, driver
        event, detail = "failed", "The site was stopped."
        try:
            driver.attach(connection)
            driver.carry_out(member.tick())
            await asyncio.shield(asyncio.wrap_future(member.outcome))
            event, detail = "done", f"The result is in {participant.result_file}."
        except PolicyError as refusal:
            event, detail = "declined", str(refusal)
        except DismissedError as error:
            event, detail = "ended", as_written(error)
        except Exception as error:
            detail = as_written(error) if isinstance(error, VeilmineError) else repr(error)
        finally:
            del self._runs[member]
            self._watcher(
                f"Run {proposal.run} of {initiator} on {proposal.dataset}: {event}. {detail}"
            )
            with suppress(OSError):  # With no log, the run has been declined already.
                participant.end(event, detail, driver.bytes_sent)
            await driver.close()

    def _log_refusal(self, reason: str) -> None:
        self._notice("refused", reason, "Refused: ")

    def _notice(self, event: str, detail: str, prefix: str = "") -> None:
        """Log what befell a connection, at a rate that lets no stranger fill the disk."""
        if self._notices.allows():
            self._watcher(prefix + detail)
            with suppress(OSError):
                log.record(self._folder.log_file, event, detail=detail)


def _on_a_thread(work: Callable[[], None]) -> None:
    def quietly() -> None:
        with unobserved():
            work()

    # A daemon, so that stopping the site does not wait for a large file to be read.
    Thread(target=quietly, name="veilmine-work", daemon=True).start()
