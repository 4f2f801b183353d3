"""`veilmine site` and `veilmine relay`."""

import typer

from veilmine.cli.commands.sites import oversight, relay, site, upkeep


def register(app: typer.Typer) -> None:
    group = site.register(app)
    oversight.register(group)
    upkeep.register(group)
    relay.register(app)
