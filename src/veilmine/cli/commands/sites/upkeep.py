"""`veilmine site status`, `rekey` and `move`: looking after a site that is in use."""

from typing import Annotated, Any

import typer
from typer import Option

from veilmine.cli.command import command
from veilmine.cli.commands.sites.site import (
    Address,
    RelayAddress,
    SiteFolder,
    open_site,
    text_table,
)
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.federation import TIMEOUT


def register(group: typer.Typer) -> None:
    command(group, example="veilmine site status north")(status)
    command(group, example="veilmine site rekey north")(rekey)
    command(group, example="veilmine site move north --relay wss://relay.example.org")(move)


def status(
    folder: SiteFolder,
    output: Output,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="After which a silent partner is given up.")
    ] = TIMEOUT / 2,
) -> None:
    """Which partners can be reached, and the budget that each data set has left."""
    found = open_site(folder).status(timeout=timeout)
    names = ["name", "address", "reachable", "seconds", "problem"]
    emit(
        output,
        table=lambda: text_table(names, found["partners"]),
        document=lambda: found,
        text=lambda: _status_text(found),
    )


def rekey(
    folder: SiteFolder,
    lost: Annotated[
        bool, Option("--lost", help="The old key is gone, and cannot sign for the new one.")
    ] = False,
) -> None:
    """Replace a site's key and card. Its policy, partners, ledgers and history stay."""
    site = open_site(folder)
    tell(f"{site.name} has a new key, with the fingerprint {site.rekey(lost=lost)}.")
    tell(
        f"Hand {folder / 'card.json'} to any relay's operator, and to each partner for "
        "'veilmine site trust --replace'. Until then they refuse this site."
    )
    if lost:
        tell("Data sets that have answered need 'veilmine site consent' at every site.")


def move(folder: SiteFolder, address: Address = None, relay: RelayAddress = None) -> None:
    """Put another address, or a relay, on a site's card. Its key stays."""
    open_site(folder).move(address=address, relay=relay)
    tell(
        f"Hand {folder / 'card.json'} to any relay's operator, and to each partner for "
        "'veilmine site trust'. Then start 'veilmine site serve' again."
    )


def _status_text(found: dict[str, Any]) -> str:
    partners, relay = found["partners"], found["relay"]
    reached = sum(each["reachable"] for each in partners)
    lines = [f"{found['name']} reaches {reached} of its {len(partners)} partners."]
    for each in partners:
        answer = "answers at {address}, in {seconds} s".format_map(each)
        lines.append(f"  {each['name']} {each['problem'] or answer}.")
    if relay and relay["connected"]:
        lines.append(f"Partners can call {found['name']} at the relay {found['address']}.")
    elif relay:
        lines.append(f"Partners cannot call {found['name']}: {relay['problem']}.")
    lines.append("Budgets:" if found["datasets"] else "It shares no data set.")
    for each in found["datasets"]:
        exact = each["exact_runs_left"]
        lines.append(
            "  {name}: epsilon {epsilon_left:g} left of {total_epsilon:g} ".format_map(each)
            + f"({each['epsilon_spent']:.3g} spent), and "
            + (f"{exact} different exact runs." if exact else "no exact run.")
        )
    return "\n".join(lines)
