"""`veilmine site`: setting a site up, and serving it."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from veilmine.cli.arguments import Data
from veilmine.cli.command import Argument, Group, command
from veilmine.cli.output import Output, emit, table_of
from veilmine.cli.terminal import tell
from veilmine.federation.options import ShareSpec, SiteSpec
from veilmine.spec import option

if TYPE_CHECKING:
    from veilmine.federation.site import Site


def _files_of(folder: Path) -> Iterator[object]:
    from veilmine.federation.store.folder import Folder

    return Folder.open(folder).files()


SiteFolder = Annotated[Path, Argument("DIR", "The site's folder.", reads=_files_of)]
DatasetName = Annotated[str, Argument("DATASET", "The name by which all sites know the data.")]


_INIT = "veilmine site init north --name north --address mining.north.example:7400"
_INIT_AT_RELAY = "veilmine site init north --name north --relay wss://relay.example.org"


site = Group(
    "site", "Set up and serve a site, which pools counts with others and keeps its data.", _INIT
)


def open_site(folder: Path) -> "Site":
    from veilmine.federation.site import Site

    return Site(folder)


@command(f"{_INIT}\n{_INIT_AT_RELAY}", group=site)
def init(folder: SiteFolder, spec: SiteSpec) -> None:
    """Make a site's keys, its policy (site.toml) and its public card (card.json)."""
    from veilmine.federation.site import Site

    site = Site.create(folder, **spec.keywords())
    tell(f"Made the site {site.name}, with the fingerprint {site.fingerprint}.")
    others = "its partners and to the relay's operator" if spec.relay else "its partners"
    tell(f"Hand {folder / 'card.json'} to {others}, and read {folder / 'site.toml'}.")


@command("veilmine site trust north east.json south.json", group=site)
def trust(
    folder: SiteFolder,
    cards: Annotated[list[Path], Argument("CARD", "Partners' card.json files.")],
    replace: bool = option(False, "", "Accept a new key for a name that is known."),
) -> None:
    """Pin partners' cards. Compare each fingerprint with its owner, by another route."""
    for name, fingerprint in open_site(folder).trust(*cards, replace=replace).items():
        tell(f"Trusting {name}, with the fingerprint {fingerprint}.")


@command("veilmine site distrust north east", group=site)
def distrust(folder: SiteFolder, name: Annotated[str, Argument("NAME", "A trusted site.")]) -> None:
    """Remove a partner's card."""
    open_site(folder).distrust(name)
    tell(f"No longer trusting {name}.")


@command(
    """
    veilmine site share north load meter.csv --series-id meter --unit kWh
    veilmine site share north patients patients.csv --allow-exact-counts
    veilmine site share north visits visits.csv --rename sexe=sex --recode sex:F=female
""",
    common="person privacy_unit baskets value series_id time item",
    group=site,
)
def share(folder: SiteFolder, dataset: DatasetName, data: Data, spec: ShareSpec) -> None:
    """Offer files to the runs of trusted sites. They are read where they are, for each run.

    This fixes what the data is and whom private runs protect; no run can choose another way. Name
    series by --value and --series-id, baskets by --baskets, and people by --person.
    """
    site = open_site(folder)
    site.share(dataset, data, **spec.keywords())
    tell(site.terms(dataset))


@command("veilmine site unshare north load", group=site)
def unshare(folder: SiteFolder, dataset: DatasetName) -> None:
    """Stop offering a data set. What it has answered and spent stays on record."""
    open_site(folder).unshare(dataset)
    tell(f"No longer sharing {dataset}.")


@command("veilmine site consent north load --sites east,south,west", group=site)
def consent(
    folder: SiteFolder,
    dataset: DatasetName,
    sites: Sequence[str] = option((), "A,B", "The new group. Default: the same as before."),
) -> None:
    """Let a data set answer for another group, or after its data has changed.

    Whoever has both the earlier sums and the new ones can subtract them, and so sees the counts of
    a site that came or went, or of the rows that changed. The limits on the words of exact motif
    runs start afresh too.
    """
    group = open_site(folder).consent(dataset, sites=sites)
    tell(f"{dataset}, as it is now, answers for {', '.join(group)} and for no other group.")
    tell("Earlier sums can be subtracted from new ones, which shows the difference exactly.")


@command("veilmine site serve north", group=site)
def serve(folder: SiteFolder) -> None:
    """Answer the runs of trusted sites until stopped."""
    site = open_site(folder)
    with site.serving(watcher=tell) as address:
        print(f"Site {site.name} is ready on {address}.", flush=True)
        while True:
            time.sleep(1)


@command("veilmine site show north", group=site)
def show(folder: SiteFolder, output: Output) -> None:
    """A site's fingerprint, its partners and its data sets."""
    described = open_site(folder).describe()
    lines = ["{name} at {address}, fingerprint {fingerprint}".format(**described)]
    lines += map("trusts {name} at {address}, {fingerprint}".format_map, described["trusted"])
    names = ["name", "unit", "allow_exact_counts", "group", "exact_runs", "epsilon_spent", "files"]
    emit(
        output,
        table=lambda: table_of(described["datasets"], names),
        document=lambda: described,
        heading="\n".join(lines),
    )


@command("veilmine site log north --format csv", group=site)
def log(folder: SiteFolder, output: Output) -> None:
    """Who asked for what, what was decided, and how many bytes left."""
    entries = open_site(folder).log()
    names = ["time", "run", "initiator", "dataset", "event", "bytes_sent", "detail"]
    emit(output, table=lambda: table_of(entries, names), document=lambda: entries)
