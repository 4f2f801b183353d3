"""The event loop that sites run on."""

import asyncio

from veilmine.federation.net.driver import background_loop
from veilmine.federation.net.transport import dial
from veilmine.federation.store.folder import Folder


def test_a_call_that_is_given_up_as_its_handshake_ends_leaves_no_socket_open(serve):
    folder = Folder(serve(2)[0].card.parent)

    async def give_up():
        calling = asyncio.create_task(
            dial(folder.identity(), folder.key_file, folder.trusted()["bob"])
        )
        while not calling.done():
            await asyncio.sleep(0)
            for transport in asyncio.get_running_loop()._transports.values():
                if transport.get_protocol()._get_extra_info("ssl_object"):
                    calling.cancel()
                    transport.pause_reading()  # As if the peer were slow to say goodbye.
                    return transport.get_extra_info("socket")
        raise AssertionError("The handshake was missed.")

    with background_loop() as loop:
        socket = asyncio.run_coroutine_threadsafe(give_up(), loop).result()
    assert socket.fileno() == -1
