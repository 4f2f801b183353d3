"""`veilmine federate`: starting a run with the sites that one trusts."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

from veilmine.cli.command import comma_separated, command, subcommands
from veilmine.cli.commands.learn import Target, check_target, save_model
from veilmine.cli.commands.motifs import MotifOptions, MotifOutput, MotifPrivacy
from veilmine.cli.commands.shapes import ShapeOptions, ShapeOutput, ShapePrivacy
from veilmine.cli.commands.sites.site import DatasetName, SiteFolder, open_site
from veilmine.cli.options.mining import show
from veilmine.cli.options.privacy import Privacy
from veilmine.cli.options.reading import CutsOption, parse_bins, parse_cuts
from veilmine.cli.options.series import RunColumns
from veilmine.cli.output import Output
from veilmine.cli.terminal import tell
from veilmine.density.settings import Settings
from veilmine.errors import InputError
from veilmine.federation import PATIENCE, TIMEOUT
from veilmine.io.options import DEFAULT_BINS

_MOTIFS = "veilmine federate motifs north load --window 1d --word 6"


@dataclass(frozen=True, kw_only=True)
class Running:
    """Whom a run invites, and how long it waits."""

    sites: Annotated[
        list[str] | None, Option(metavar="A,B", help="The sites to invite. Default: all trusted.")
    ] = None
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="After which a silent site is given up.")
    ] = TIMEOUT
    patience: Annotated[
        float, Option(metavar="SECONDS", help="For one step of a site that is still working.")
    ] = PATIENCE
    shared_noise: Annotated[
        bool,
        Option(
            "--shared-noise",
            help="With --epsilon, each site adds only a part of the noise. All must allow it.",
        ),
    ] = False

    def keywords(self) -> dict[str, Any]:
        return {**vars(self), "sites": comma_separated(self.sites)}


def register(app: typer.Typer) -> None:
    group = subcommands(
        app,
        "federate",
        help="Mine the data of several sites, which share only masked sums.",
        example=f"veilmine federate demo\n{_MOTIFS}",
    )
    command(group, example="veilmine federate demo --keep trial")(demo)
    command(group, example=f"{_MOTIFS}\n{_MOTIFS} --normalize window --epsilon 1")(motifs)
    command(
        group, example="veilmine federate learn north patients --schema schema.json -o all.vmine"
    )(learn)
    command(
        group,
        example="veilmine federate confirm north patients rules.json --epsilon 1 --schema s.json",
    )(confirm)
    command(
        group,
        example="veilmine federate shapes north load --window 1d --epsilon 1 --privacy-unit series",
    )(shapes)


def demo(
    result: MotifOutput,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the sites and their data in this folder.")
    ] = None,
    relay: Annotated[
        bool, Option("--relay", help="Let no site listen: all dial out to a relay.")
    ] = False,
) -> None:
    """Try a motif run among three sites on this machine, with made-up meter readings."""
    from veilmine.federation.demo import try_sites

    with tempfile.TemporaryDirectory() as scratch:
        result.show(try_sites(keep or Path(scratch), relay=relay), "made-up readings")


def motifs(
    folder: SiteFolder,
    dataset: DatasetName,
    search: MotifOptions,
    columns: RunColumns,
    privacy: MotifPrivacy,
    running: Running,
    result: MotifOutput,
) -> None:
    """Find the shapes that recur in the series of all sites. Occurrences are this site's own."""
    _refuse_ledger(privacy)
    result.check(privacy)
    found = open_site(folder).find_motifs(
        dataset,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        privacy_unit=cast(Any, privacy.privacy_unit),
        **search.parameters().to_dict(),
        **columns.keywords(),
        **running.keywords(),
    )
    result.show(found, dataset)


def learn(
    folder: SiteFolder,
    dataset: DatasetName,
    schema: Annotated[
        Path, Option(metavar="FILE", help="The public categories and bounds. All sites see it.")
    ],
    output: Target,
    running: Running,
    privacy: Privacy,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="With --epsilon: spend it mostly on this.")
    ] = None,
    person: Annotated[
        str | None, Option(metavar="COL", help="Check that this site shares by this person column.")
    ] = None,
    max_rows: Annotated[
        int | None, Option(metavar="N", help="With --epsilon: the most rows a person counts as.")
    ] = None,
    max_items: Annotated[
        int | None, Option(metavar="N", help="With --epsilon: the bound on a basket.")
    ] = None,
    min_support: Annotated[
        float | None, Option(metavar="S", help="With --epsilon: how low to look in baskets.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Learn only these fields of the schema.")
    ] = None,
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these fields out.")] = None,
    bins: Annotated[
        str, Option(metavar="N|auto", help="Equal bins between a field's bounds; auto: --epsilon.")
    ] = str(DEFAULT_BINS),
    cuts: CutsOption = None,
    chains: Annotated[int, Option(metavar="K", help="Chains of trees.")] = Settings.chains,
    split: Annotated[
        str, Option(metavar="gtest|hoeffding", help="When a tree splits.")
    ] = Settings.split,
    seed: Annotated[int, Option(metavar="N", help="Of the chains' orders.")] = Settings.seed,
    format: Annotated[
        str, Option("--format", metavar="table|json", help="Of the facts of the run.")
    ] = "table",
) -> None:
    """Learn one model of the rows of all sites. Without --epsilon, on exact pooled counts."""
    _refuse_ledger(privacy)
    if format.lower() not in ("table", "json"):
        raise InputError(f"Unknown --format {format!r}. Choose table or json.")
    site = open_site(folder)
    shared = [file for each in site.describe()["datasets"] for file in each["files"]]
    check_target(output, shared)
    learned = site.learn(
        dataset,
        schema=schema,
        columns=comma_separated(columns),
        drop=comma_separated(drop),
        bins=cast(Any, parse_bins(bins)),
        cuts=parse_cuts(cuts),
        chains=chains,
        split=cast(Any, split),
        seed=seed,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        target=target,
        person=person,
        max_rows=max_rows,
        max_items=max_items,
        min_support=min_support,
        **running.keywords(),
    )
    save_model(learned.model, output)
    if format.lower() == "json":
        print(json.dumps(learned.to_dict()))
    elif privacy.epsilon is not None:
        tell(
            f"Pooled over {', '.join(learned.sites)}; this site sent {learned.bytes_sent:,} bytes."
        )
    else:
        tell(
            f"Pooled over {', '.join(learned.sites)}; this site sent {learned.bytes_sent:,} bytes. "
            f"It takes {learned.colluders} colluding sites to remove one's masks, but this site "
            "saw small pooled counts, and a value that only one site holds shows its counts to all."
        )


def confirm(
    folder: SiteFolder,
    dataset: DatasetName,
    result: Annotated[
        Path,
        Argument(metavar="RESULT.json", help="What itemsets or rules wrote. All sites see it."),
    ],
    privacy: Privacy,
    running: Running,
    output: Output,
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="The public categories, bounds or items.")
    ] = None,
    significant: Annotated[
        bool, Option("--significant", help="Only rules whose lift is above 1 beyond chance.")
    ] = False,
    max_rows: Annotated[
        int | None, Option(metavar="N", help="With --epsilon: the most rows a person counts as.")
    ] = None,
) -> None:
    """Count saved itemsets or rules on the rows of all sites, and say which rules stand."""
    _refuse_ledger(privacy)
    site = open_site(folder)
    if output.output is not None:
        shared = [file for each in site.describe()["datasets"] for file in each["files"]]
        check_target(output.output, [*shared, *([str(schema)] if schema else [])])
    confirmed = site.confirm(
        dataset,
        result,
        schema=schema,
        significant=significant,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        max_rows=max_rows,
        **running.keywords(),
    )
    show(confirmed, output, whole=False)


def shapes(
    folder: SiteFolder,
    dataset: DatasetName,
    search: ShapeOptions,
    columns: RunColumns,
    privacy: ShapePrivacy,
    running: Running,
    result: ShapeOutput,
) -> None:
    """Find the typical days or weeks of the series of all sites."""
    _refuse_ledger(privacy)
    result.check(privacy)
    if search.window is None:
        raise InputError("Give --window: a number of readings, or a duration such as 1d.")
    found = open_site(folder).find_shapes(
        dataset,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        privacy_unit=cast(Any, privacy.privacy_unit),
        **search.keywords(),
        **columns.keywords(),
        **running.keywords(),
    )
    result.show(found, dataset)


def _refuse_ledger(privacy: Privacy) -> None:
    if privacy.ledger is not None:
        raise InputError("Each site charges the ledger in its own folder. Leave out --ledger.")
