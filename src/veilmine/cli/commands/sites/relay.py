"""`veilmine relay`: joining sites that only dial out."""

from pathlib import Path
from typing import Annotated

from veilmine.checks import real_number, whole_number
from veilmine.cli.command import Argument, command
from veilmine.cli.terminal import tell
from veilmine.federation import RELAY_CONNECTIONS, RELAY_IDLE
from veilmine.spec import option, required


@command("""
    veilmine relay north.json east.json south.json --listen 0.0.0.0:7400
    veilmine relay cards --listen 0.0.0.0:443 --certificate chain.pem --key key.pem
""")
def relay(
    cards: Annotated[
        list[Path],
        Argument("CARD", "The cards of the sites to admit, or folders of them."),
    ],
    listen: str = required("HOST:PORT", "Where the sites reach the relay."),
    certificate: Path | None = option(None, "FILE", "A certificate chain in PEM, to serve wss://."),
    key: Path | None = option(None, "FILE", "Its private key, if that is another file."),
    max_connections: int = option(RELAY_CONNECTIONS, "N", "A run takes five for each site."),
    idle: float = option(
        RELAY_IDLE, "SECONDS", "After which a call that carries nothing is ended."
    ),
) -> None:
    """Pass bytes between sites that open no port, until stopped.

    The sites encrypt from end to end, so the relay can neither read nor forge what it passes on.
    It stores nothing. Cards that are added, replaced or removed hold without a restart.
    """
    import asyncio

    from veilmine.federation.relay.server import start_relay

    starting = start_relay(
        cards,
        listen,
        certificate=certificate,
        key=key,
        max_connections=whole_number("--max-connections", max_connections, 1),
        idle=real_number("--idle", idle, 0, above=True),
        watcher=tell,
    )

    async def run() -> None:
        running = await starting
        url = f"{'wss' if certificate else 'ws'}://{listen}"
        print(f"The relay is ready on {url}, for {', '.join(running.listing.cards)}.", flush=True)
        await running.upkeep

    asyncio.run(run())
