"""`veilmine relay`: joining sites that only dial out."""

from pathlib import Path
from typing import Annotated

from veilmine.cli.command import Argument, command
from veilmine.cli.terminal import tell
from veilmine.federation.options import RelaySpec

Cards = Annotated[list[Path], Argument("CARD", "Those of the sites to admit, or folders of them.")]


@command("""
    veilmine relay north.json east.json south.json --listen 0.0.0.0:7400
    veilmine relay cards --listen 0.0.0.0:443 --certificate chain.pem --key key.pem
""")
def relay(cards: Cards, spec: RelaySpec) -> None:
    """Pass bytes between sites that open no port, until stopped.

    The sites encrypt from end to end, so the relay can neither read nor forge what it passes on.
    It stores nothing. Cards that are added, replaced or removed hold without a restart.
    """
    import asyncio

    from veilmine.federation.relay.server import start_relay

    async def run() -> None:
        running = await start_relay(cards, spec, tell)
        url = f"{'wss' if spec.certificate else 'ws'}://{spec.listen}"
        print(f"The relay is ready on {url}, for {', '.join(running.listing.cards)}.", flush=True)
        await running.upkeep

    asyncio.run(run())
