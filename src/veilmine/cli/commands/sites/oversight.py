"""`veilmine site check`, `requests`, `approve` and `deny`: what an owner sees before a run."""

from typing import Annotated, Any

from veilmine.cli.command import Argument, command
from veilmine.cli.commands.sites.site import DatasetName, SiteFolder, open_site, site
from veilmine.cli.output import Output, emit, table_of
from veilmine.cli.terminal import tell
from veilmine.errors import InputError
from veilmine.spec import option

RequestId = Annotated[str, Argument("REQUEST", "An id from 'site requests'.")]

_REQUEST = """\
{id}, {state} since {time:.16} UTC
  {initiator} asks of {dataset}: {asks}
  It costs {cost}."""


@command("veilmine site check north patients --schema schema.json", group=site)
def check(
    folder: SiteFolder,
    dataset: DatasetName,
    output: Output,
    schema: str | None = option(None, "FILE", "For a table or baskets: what they must fit."),
) -> None:
    """How a data set reads and fits a schema, for its owner alone. Exits with 2 on a problem."""
    found = open_site(folder).check(dataset, schema=schema)
    if "series" in found:
        heading, rows = f"{dataset} has {len(found['series']):,} series.", found["series"]
        names = ["name", "readings", "interval"]
    else:
        heading, rows = f"{dataset} has {found['rows']:,} rows.", found["columns"]
        names = ["name", "filled", "unknown", "out_of_bounds", "examples"]
    emit(output, table=lambda: table_of(rows, names), document=lambda: found, heading=heading)
    if found["problems"]:
        raise InputError("\n".join([f"{dataset} is not ready for runs.", *found["problems"]]))
    tell(f"{dataset} is ready for runs.")


@command("veilmine site requests north", group=site)
def requests(folder: SiteFolder, output: Output) -> None:
    """The runs that wait for the owner's yes or no. JSON has each one's schema or list too."""
    held = open_site(folder).requests()
    names = ["id", "time", "state", "initiator", "dataset", "asks", "cost"]
    emit(
        output,
        table=lambda: table_of(held, names),
        document=lambda: held,
        text=lambda: "\n\n".join(map(_request_text, held)) or "No run waits for approval.",
    )


@command("veilmine site approve north 3f9c2a71d04be856", group=site)
def approve(folder: SiteFolder, request: RequestId) -> None:
    """Let one run of a held request go ahead."""
    open_site(folder).approve(request)
    tell("Approved for one run. If that has stopped waiting, its initiator can start it again.")


@command("veilmine site deny north 3f9c2a71d04be856", group=site)
def deny(folder: SiteFolder, request: RequestId) -> None:
    """Decline a held request, and its repeats for a week."""
    open_site(folder).deny(request)
    tell("Denied.")


def _request_text(held: dict[str, Any]) -> str:
    # A partner's line break must not pass for a line of this site's own.
    return _REQUEST.format_map({**held, "asks": " ".join(held["asks"].split())})
