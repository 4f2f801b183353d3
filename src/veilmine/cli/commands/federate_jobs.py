"""`veilmine federate confirm` and `veilmine federate shapes`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

from veilmine.cli.command import command
from veilmine.cli.commands.federate import Running
from veilmine.cli.commands.learn import check_target
from veilmine.cli.commands.motifs import RunColumns
from veilmine.cli.commands.shapes import ShapeOptions, ShapeOutput, ShapePrivacy
from veilmine.cli.commands.site import DatasetName, SiteFolder, open_site
from veilmine.cli.options.mining import show
from veilmine.cli.options.privacy import Privacy
from veilmine.cli.output import Output
from veilmine.errors import InputError


def register(app: typer.Typer) -> None:
    """Add to the group of `federate.py`, which sorts before this module."""
    group = next(each for each in app.registered_groups if each.name == "federate").typer_instance
    assert group is not None
    command(
        group,
        example="veilmine federate confirm north patients rules.json --epsilon 1 --schema s.json",
    )(confirm)
    command(
        group,
        example="veilmine federate shapes north load --window 1d --epsilon 1 --privacy-unit series",
    )(shapes)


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
        check_target(output.output, [*shared, *filter(None, [schema])])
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
    result.show(found)


def _refuse_ledger(privacy: Privacy) -> None:
    if privacy.ledger is not None:
        raise InputError("Each site charges the ledger in its own folder. Leave out --ledger.")
