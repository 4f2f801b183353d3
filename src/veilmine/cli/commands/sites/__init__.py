"""`veilmine site` and `veilmine relay`."""

import typer

from veilmine.cli.commands.sites import relay, site, upkeep


def register(app: typer.Typer) -> None:
    upkeep.register(site.register(app))
    relay.register(app)
