"""Joining a protocol machine to real connections and a real clock."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from veilmine.federation.net.transport import BrokenError, Connection, dial
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.machine import Action, Dial, Machine, Send, Work
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.store.cards import Card, Identity


class Driver:
    """Carries out a machine's actions on the event loop. `start_work` uses another thread."""

    def __init__(
        self,
        machine: Machine,
        identity: Identity,
        key_file: Path,
        start_work: Callable[[Callable[[], None]], object],
        *,
        timeout: float,
    ) -> None:
        self._machine, self._identity, self._key_file = machine, identity, key_file
        self._start_work, self._loop = start_work, asyncio.get_running_loop()
        self._connections: list[Connection] = []
        self._current: dict[str, Connection | list[Letter]] = {}
        self._tasks: dict[str | None, asyncio.Task[None]] = {}
        self._closed = False
        self._spawn(None, self._keep_time(min(timeout / 20, 0.25)))

    @property
    def bytes_sent(self) -> int:
        return sum(connection.bytes_sent for connection in self._connections)

    def attach(self, connection: Connection) -> None:
        """Use a connection that a peer has made."""
        self._adopt(connection)
        self._spawn(connection.peer.name, self._listen(connection))

    def carry_out(self, actions: list[Action]) -> None:
        for action in () if self._closed else actions:
            match action:
                case Dial(card):
                    self._current[card.name] = []
                    self._spawn(card.name, self._dial(card))
                case Send(receiver, letter):
                    if isinstance(way := self._current[receiver], list):
                        way.append(letter)  # It is still being dialled.
                    else:
                        way.send(letter)
                case Work():
                    self._start_work(partial(self._do, action))

    async def close(self) -> None:
        self._closed = True
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*(connection.close() for connection in self._connections))

    def _do(self, work: Work) -> None:
        work.run()
        if not self._closed:
            self._loop.call_soon_threadsafe(lambda: self.carry_out(self._machine.worked()))

    def _spawn(self, name: str | None, coroutine: Coroutine[Any, Any, None]) -> None:
        if name in self._tasks:
            self._tasks[name].cancel()
        self._tasks[name] = asyncio.create_task(coroutine)

    def _adopt(self, connection: Connection) -> None:
        self._connections.append(connection)
        self._current[connection.peer.name] = connection

    async def _keep_time(self, period: float) -> None:
        while True:
            await asyncio.sleep(period)
            self.carry_out(self._machine.tick())

    async def _dial(self, card: Card) -> None:
        try:
            connection = await dial(self._identity, self._key_file, card)
        except BrokenError as error:
            self.carry_out(self._machine.lost(card.name, str(error)))
            return
        waiting = self._current[card.name]
        self._adopt(connection)
        for letter in waiting if isinstance(waiting, list) else ():
            connection.send(letter)
        await self._listen(connection)

    async def _listen(self, connection: Connection) -> None:
        name = connection.peer.name
        try:
            while True:
                self.carry_out(self._machine.received(name, await connection.receive()))
        except ProtocolError as error:
            self.carry_out(self._machine.garbled(name, str(error)))
        except BrokenError as error:
            self.carry_out(self._machine.lost(name, str(error)))


@contextmanager
def background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """An event loop on a thread of its own: it goes on while the caller computes, or has a loop."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    def run() -> None:
        with runner:
            loop.run_forever()
            runner.run(_hang_up())

    thread = Thread(target=run, name="veilmine-network", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        # Closing waits for any name that is being looked up, which can take long.
        thread.join(2)


async def _hang_up() -> None:
    """End every task, and then every connection that is left, as the loop is about to close.

    A TLS connection that asyncio or websockets has closed stays open until its peer says goodbye,
    and nothing but the loop still refers to it.
    """
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    for transport in list(getattr(asyncio.get_running_loop(), "_transports", {}).values()):
        transport.abort()
