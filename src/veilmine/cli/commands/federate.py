"""`veilmine federate`: starting a run with the sites that one trusts."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Option

from veilmine.cli.command import comma_separated, command, subcommands
from veilmine.cli.commands.learn import Target, check_target, save_model
from veilmine.cli.commands.motifs import MotifOptions, MotifOutput, MotifPrivacy, RunColumns
from veilmine.cli.commands.site import DatasetName, SiteFolder, open_site
from veilmine.cli.options.reading import CutsOption, parse_cuts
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


def demo(
    result: MotifOutput,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the sites and their data in this folder.")
    ] = None,
) -> None:
    """Try a motif run among three sites on this machine, with made-up meter readings."""
    from veilmine.federation.demo import try_sites

    with tempfile.TemporaryDirectory() as scratch:
        result.show(try_sites(keep or Path(scratch)))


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
    if privacy.ledger is not None:
        raise InputError("Each site charges the ledger in its own folder. Leave out --ledger.")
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
    result.show(found)


def learn(
    folder: SiteFolder,
    dataset: DatasetName,
    schema: Annotated[
        Path, Option(metavar="FILE", help="The public categories and bounds. All sites see it.")
    ],
    output: Target,
    running: Running,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Learn only these fields of the schema.")
    ] = None,
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these fields out.")] = None,
    bins: Annotated[
        int, Option(metavar="N", help="Equal bins between a field's bounds.")
    ] = DEFAULT_BINS,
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
    """Learn one model of the rows of all sites. This site sees exact pooled counts."""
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
        bins=bins,
        cuts=parse_cuts(cuts),
        chains=chains,
        split=cast(Any, split),
        seed=seed,
        **running.keywords(),
    )
    save_model(learned.model, output)
    if format.lower() == "json":
        print(json.dumps(learned.to_dict()))
    else:
        tell(
            f"Pooled over {', '.join(learned.sites)}; this site sent {learned.bytes_sent:,} bytes. "
            f"It takes {learned.colluders} colluding sites to remove one's masks, but this site "
            "saw small pooled counts, and a value that only one site holds shows its counts to all."
        )
