"""`veilmine federate`: starting a run with the sites that one trusts."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

from veilmine.cli.command import Argument, Group, command
from veilmine.cli.commands.sites.site import DatasetName, SiteFolder, open_site
from veilmine.cli.output import Output, save_model, show
from veilmine.cli.terminal import tell
from veilmine.errors import InputError
from veilmine.federation.options import ConfirmRun, LearnRun, run_spec
from veilmine.io.output.options import ModelOutput
from veilmine.kinds import Kind, all_kinds
from veilmine.series.specs import SeriesOutput
from veilmine.spec import Spec, option

_LEARN = "veilmine federate learn north patients --epsilon 1 -o all.vmine"


federate = Group(
    "federate",
    "Mine the data of several sites, which share only masked sums.",
    f"veilmine federate demo\n{_LEARN}",
)


@command("veilmine federate demo --keep trial", group=federate)
def demo(
    result: SeriesOutput,
    keep: Path | None = option(None, "DIR", "Leave the sites and their data in this folder."),
    relay: bool = option(False, "", "Let no site listen: all dial out to a relay."),
) -> None:
    """Try a motif run among three sites on this machine, with made-up meter readings."""
    from veilmine.federation.demo import try_sites

    with tempfile.TemporaryDirectory() as scratch:
        show(try_sites(keep or Path(scratch), relay=relay), result, "made-up readings")


def _add(kind: Kind) -> None:
    def find(folder: SiteFolder, dataset: DatasetName, spec: Spec, output: Output) -> None:
        show(open_site(folder).find(kind.name, dataset, **spec.keywords()), output, dataset)

    find.__annotations__ |= {"spec": run_spec(kind), "output": kind.output}
    find.__doc__ = f"{kind.summary.removesuffix('.')}, across all sites."
    asked = {"shapes": " --window 1d", "motifs": " --window 1d --word 4 --normalize window"}
    example = f"veilmine federate {kind.name} north DATASET{asked.get(kind.name, '')} --epsilon 1"
    command(example, name=kind.name, common=kind.common, group=federate)(find)


@command(_LEARN, common="epsilon schema target sites output", group=federate)
def learn(
    folder: SiteFolder,
    dataset: DatasetName,
    output: ModelOutput,
    spec: LearnRun,
    format: str = option("table", "table|json", "Of the facts of the run."),
) -> None:
    """Learn one model of the rows of all sites. Without --epsilon, on exact pooled counts."""
    if format.lower() not in ("table", "json"):
        raise InputError(f"Unknown --format {format!r}. Choose table or json.")
    learned = open_site(folder).learn(dataset, **spec.keywords())
    save_model(learned.model, output)
    if format.lower() == "json":
        print(json.dumps(learned.to_dict()))
    elif spec.epsilon is not None:
        tell(
            f"Pooled over {', '.join(learned.sites)}; this site sent {learned.bytes_sent:,} bytes."
        )
    else:
        tell(
            f"Pooled over {', '.join(learned.sites)}; this site sent {learned.bytes_sent:,} bytes. "
            f"It takes {learned.colluders} colluding sites to remove one's masks, but this site "
            "saw small pooled counts, and a value that only one site holds shows its counts to all."
        )


@command(
    "veilmine federate confirm north patients rules.json --epsilon 1 --schema s.json",
    group=federate,
)
def confirm(
    folder: SiteFolder,
    dataset: DatasetName,
    result: Annotated[
        Path,
        Argument("RESULT.json", "What itemsets or rules wrote. All sites see it."),
    ],
    spec: ConfirmRun,
    output: Output,
) -> None:
    """Count saved itemsets or rules on the rows of all sites, and say which rules stand."""
    site = open_site(folder)
    show(site.confirm(dataset, result, **spec.keywords()), output, dataset)


for _kind in all_kinds():
    if _kind.pooled:
        _add(_kind)
