"""The options of commands that learn a model."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, cast

from typer import Argument, Option

from veilmine.density.settings import LearnKeywords, Settings

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A .vmine file.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS|local", help="Read the files on this Dask cluster, or start one here."),
]
Given = Annotated[
    list[str] | None,
    Option(
        metavar="ITEM",
        help="Evidence, such as job=nurse or 'age>=30'; job=nurse@0.7 is soft. Repeatable.",
    ),
]


@dataclass(frozen=True, kw_only=True)
class Learning:
    """How a model is learned. An option that is not given leaves a stored setting as it is."""

    chains: Annotated[
        int | None, Option(metavar="K", help=f"Chains of trees. Default: {Settings.chains}.")
    ] = None
    split: Annotated[
        str | None, Option(metavar="gtest|hoeffding", help="When a tree splits. Default: gtest.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="equal|learned", help="Of the chains. Default: equal.")
    ] = None
    buffer_rows: Annotated[
        int | None,
        Option(metavar="N", help="Rows held at a time. Default: as many as fit a fixed memory."),
    ] = None
    half_life: Annotated[
        float | None, Option(metavar="ROWS", help="A row counts half after this many newer ones.")
    ] = None
    seed: Annotated[
        int | None, Option(metavar="N", help="Of every random choice but noise. Default: 0.")
    ] = None

    def __post_init__(self) -> None:
        Settings(**self._given())

    def keywords(self) -> LearnKeywords:
        return cast(LearnKeywords, self._given())

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}
