"""`veilmine site status`, `rekey` and `move`: looking after a site that is in use."""

from typing import Any

from veilmine.cli.command import command
from veilmine.cli.commands.sites.site import SiteFolder, open_site, site
from veilmine.cli.output import Output, emit, table_of
from veilmine.cli.terminal import tell
from veilmine.federation import TIMEOUT
from veilmine.federation.options import Whereabouts
from veilmine.spec import option


@command("veilmine site status north", group=site)
def status(
    folder: SiteFolder,
    output: Output,
    timeout: float = option(TIMEOUT / 2, "SECONDS", "After which a silent partner is given up."),
) -> None:
    """Which partners can be reached, and the budget that each data set has left."""
    found = open_site(folder).status(timeout=timeout)
    names = ["name", "address", "reachable", "seconds", "problem"]
    emit(
        output,
        table=lambda: table_of(found["partners"], names),
        document=lambda: found,
        text=lambda: _status_text(found),
    )


@command("veilmine site rekey north", group=site)
def rekey(
    folder: SiteFolder,
    lost: bool = option(False, "", "The old key is gone, and cannot sign for the new one."),
) -> None:
    """Replace a site's key and card. Its policy, partners, ledgers and history stay."""
    own = open_site(folder)
    tell(f"{own.name} has a new key, with the fingerprint {own.rekey(lost=lost)}.")
    tell(
        f"Hand {folder / 'card.json'} to any relay's operator, and to each partner for "
        "'veilmine site trust --replace'. Until then they refuse this site."
    )
    if lost:
        tell("Data sets that have answered need 'veilmine site consent' at every site.")


@command("veilmine site move north --relay wss://relay.example.org", group=site)
def move(folder: SiteFolder, where: Whereabouts) -> None:
    """Put another address, or a relay, on a site's card. Its key stays."""
    open_site(folder).move(**where.keywords())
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
