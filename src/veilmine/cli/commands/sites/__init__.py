"""`veilmine site` and `veilmine relay`. Importing a module adds its commands to `site`."""

from veilmine.cli.commands.sites import oversight, upkeep
from veilmine.cli.commands.sites.site import site

__all__ = ["oversight", "site", "upkeep"]
