"""`veilmine site`: setting a site up, and serving it."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from veilmine.cli.arguments import Data
from veilmine.cli.command import Reads, comma_separated, command, subcommands
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.federation.options import ShareSpec

if TYPE_CHECKING:
    import pyarrow as pa

    from veilmine.federation.site import Site


def _files_of(folder: Path) -> Iterator[object]:
    """A site's own files, and the data that it shares."""
    from veilmine.federation.store.folder import Folder

    own = Folder.open(folder)
    yield from (own.key_file, own.card_file, own.policy_file, own.log_file, *folder.glob("*/*"))
    for dataset in own.datasets().values():
        yield from dataset.files


SiteFolder = Annotated[Path, Argument(metavar="DIR", help="The site's folder."), Reads(_files_of)]
DatasetName = Annotated[
    str, Argument(metavar="DATASET", help="The name by which all sites know the data.")
]
Address = Annotated[str | None, Option(metavar="HOST:PORT", help="Where partners reach it.")]
RelayAddress = Annotated[
    str | None, Option(metavar="URL", help="In place of --address: a relay, ws:// or wss://.")
]

_INIT = "veilmine site init north --name north --address mining.north.example:7400"
_INIT_AT_RELAY = "veilmine site init north --name north --relay wss://relay.example.org"


def register(app: typer.Typer) -> typer.Typer:
    """Add the group `site` with the commands that set a site up, and return it."""
    group = subcommands(
        app,
        "site",
        help="Set up and serve a site, which pools counts with others and keeps its data.",
        example=_INIT,
    )
    command(group, example=f"{_INIT}\n{_INIT_AT_RELAY}")(init)
    command(group, example="veilmine site trust north east.json south.json")(trust)
    command(
        group,
        example="""
            veilmine site share north load meter.csv --series-id meter --unit kWh
            veilmine site share north patients patients.csv --allow-exact-counts
            veilmine site share north visits visits.csv --rename sexe=sex --recode sex:F=female
        """,
        common="person privacy_unit baskets value series_id time item",
    )(share)
    command(group, example="veilmine site serve north")(serve)
    command(group, example="veilmine site show north")(show)
    command(group, example="veilmine site log north --format csv")(log)
    command(group, example="veilmine site consent north load --sites east,south,west")(consent)
    command(group, example="veilmine site unshare north load")(unshare)
    command(group, example="veilmine site distrust north east")(distrust)
    return group


def open_site(folder: Path) -> "Site":
    from veilmine.federation.site import Site

    return Site(folder)


def init(
    folder: SiteFolder,
    name: Annotated[str, Option("--name", metavar="NAME", help="What partners call this site.")],
    address: Address = None,
    relay: RelayAddress = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where it listens. Default: the address.")
    ] = None,
) -> None:
    """Make a site's keys, its policy (site.toml) and its public card (card.json)."""
    from veilmine.federation.site import Site

    site = Site.create(folder, name=name, address=address, listen=listen, relay=relay)
    tell(f"Made the site {site.name}, with the fingerprint {site.fingerprint}.")
    others = "its partners and to the relay's operator" if relay else "its partners"
    tell(f"Hand {folder / 'card.json'} to {others}, and read {folder / 'site.toml'}.")


def trust(
    folder: SiteFolder,
    cards: Annotated[list[Path], Argument(metavar="CARD...", help="Partners' card.json files.")],
    replace: Annotated[
        bool, Option("--replace", help="Accept a new key for a name that is known.")
    ] = False,
) -> None:
    """Pin partners' cards. Compare each fingerprint with its owner, by another route."""
    for name, fingerprint in open_site(folder).trust(*cards, replace=replace).items():
        tell(f"Trusting {name}, with the fingerprint {fingerprint}.")


def distrust(
    folder: SiteFolder, name: Annotated[str, Argument(metavar="NAME", help="A trusted site.")]
) -> None:
    """Remove a partner's card."""
    open_site(folder).distrust(name)
    tell(f"No longer trusting {name}.")


def share(folder: SiteFolder, dataset: DatasetName, data: Data, spec: ShareSpec) -> None:
    """Offer files to the runs of trusted sites. They are read where they are, for each run.

    This fixes what the data is and whom private runs protect; no run can choose another way. Name
    series by --value and --series-id, baskets by --baskets, and people by --person.
    """
    site = open_site(folder)
    site.share(dataset, data, **spec.keywords())
    tell(site.terms(dataset))


def unshare(folder: SiteFolder, dataset: DatasetName) -> None:
    """Stop offering a data set. What it has answered and spent stays on record."""
    open_site(folder).unshare(dataset)
    tell(f"No longer sharing {dataset}.")


def consent(
    folder: SiteFolder,
    dataset: DatasetName,
    sites: Annotated[
        list[str] | None, Option(metavar="A,B", help="The new group. Default: the same as before.")
    ] = None,
) -> None:
    """Let a data set answer for another group, or after its data has changed.

    Whoever has both the earlier sums and the new ones can subtract them, and so sees the counts of
    a site that came or went, or of the rows that changed. The limits on the words of exact motif
    runs start afresh too.
    """
    group = open_site(folder).consent(dataset, sites=comma_separated(sites))
    tell(f"{dataset}, as it is now, answers for {', '.join(group)} and for no other group.")
    tell("Earlier sums can be subtracted from new ones, which shows the difference exactly.")


def serve(folder: SiteFolder) -> None:
    """Answer the runs of trusted sites until stopped."""
    site = open_site(folder)
    with site.serving(watcher=tell) as address:
        print(f"Site {site.name} is ready on {address}.", flush=True)
        while True:
            time.sleep(1)


def show(folder: SiteFolder, output: Output) -> None:
    """A site's fingerprint, its partners and its data sets."""
    described = open_site(folder).describe()
    lines = ["{name} at {address}, fingerprint {fingerprint}".format(**described)]
    lines += map("trusts {name} at {address}, {fingerprint}".format_map, described["trusted"])
    names = ["name", "unit", "allow_exact_counts", "group", "exact_runs", "epsilon_spent", "files"]
    emit(
        output,
        table=lambda: text_table(names, described["datasets"]),
        document=lambda: described,
        heading="\n".join(lines),
    )


def log(folder: SiteFolder, output: Output) -> None:
    """Who asked for what, what was decided, and how many bytes left."""
    entries = open_site(folder).log()
    names = ["time", "run", "initiator", "dataset", "event", "bytes_sent", "detail"]
    emit(output, table=lambda: text_table(names, entries), document=lambda: entries)


def text_table(names: list[str], rows: list[dict[str, Any]]) -> "pa.Table":
    import pyarrow as pa

    from veilmine.io.cells import text_array

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ", ".join(map(str, value))
        return "" if value is None else str(value)

    columns = [text_array([text(row[name]) for row in rows]) for name in names]
    return pa.Table.from_arrays(columns, names=names)
