"""A relay in the test's own process, an HTTP proxy, and a certificate, all for loopback."""

import asyncio
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from veilmine.federation.net.driver import background_loop
from veilmine.federation.options import RelaySpec
from veilmine.federation.relay.server import start_relay
from veilmine.federation.store.cards import host_and_port


@contextmanager
def relay_here(cards, listen, watcher=lambda line: None, **options):
    """The real relay on a thread, where a test can watch it or make it misbehave."""
    with background_loop() as loop:
        starting = start_relay(cards, RelaySpec(listen=listen, **options), watcher)
        yield asyncio.run_coroutine_threadsafe(starting, loop).result()


@contextmanager
def proxy_to(only, *, status=200):
    """A CONNECT proxy that leads to one address. Yields its own, and the requests that it got."""
    requests = []

    async def copy(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)
                await writer.drain()
        writer.close()

    async def handle(reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            requests.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
            if status == 200 and head.startswith(f"CONNECT {only} "):
                far_reader, far_writer = await asyncio.open_connection(*host_and_port(only))
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
            else:
                writer.write(b"HTTP/1.1 %d No\r\n\r\n" % (403 if status == 200 else status))
        writer.close()

    with background_loop() as loop:
        starting = asyncio.start_server(handle, "127.0.0.1", 0)
        server = asyncio.run_coroutine_threadsafe(starting, loop).result()
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", requests
        loop.call_soon_threadsafe(server.close)


def write_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "relay")])
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(1))
        .not_valid_after(now + timedelta(1))
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    (chain := folder / "chain.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (key_file := folder / "relay-key.pem").write_bytes(secret)
    return chain, key_file


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
