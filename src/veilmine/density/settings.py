"""The options for learning a model. Importing this module loads no heavy package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, get_args

from veilmine.checks import choice, real_number, whole_number
from veilmine.errors import InputError
from veilmine.io.options import BinCount, Cuts, ReadKeywords, ReadOptions

MAX_CHAINS = 64
DEFAULT_MOST_ITEMS = 1_000
"""The most items of baskets that get a column, unless `min_support` needs more."""

Split = Literal["gtest", "hoeffding"]
Weights = Literal["equal", "learned"]


class ModelKeywords(ReadKeywords, total=False):
    """The keywords of every function that may learn a model from data."""

    chains: Annotated[int, 4, "The chains of trees to average, each in its own order of columns."]
    split: Annotated[Split, "gtest", "The test by which a leaf splits."]
    weights: Annotated[Weights, "equal", "How the chains are weighted in the average."]
    buffer_rows: Annotated[int | None, None, "Rows to hold between updates; None goes by memory."]
    half_life: Annotated[float | None, None, "The rows after which a row counts half as much."]
    seed: Annotated[int, 0, "Fixes every random choice except the noise of differential privacy."]


class LearnKeywords(ModelKeywords, total=False):
    """The keywords of `learn`: the fields of `ReadOptions` and of `Settings`."""

    min_support: Annotated[float | None, None, "For baskets: the lowest support to answer for."]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a working model remembers of how it was asked to learn."""

    chains: int = 4
    split: str = "gtest"
    weights: str = "equal"
    buffer_rows: int | None = None
    """None holds rows until the distinct ones fill a fixed amount of memory."""
    half_life: float | None = None
    min_support: float | None = None
    """For baskets: the lowest support that the model must be able to answer for."""
    seed: int = 0
    bins: BinCount = ReadOptions.bins
    cuts: Cuts | None = None
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    row_weight: str | None = None
    spellings: Mapping[str, Any] | None = None
    """The fields of a schema that say how their cells are written."""

    def __post_init__(self) -> None:
        reading = ReadOptions(
            bins=self.bins, cuts=self.cuts, categorical=self.categorical, missing=self.missing
        )
        checked: dict[str, object] = {
            "bins": reading.bins,
            "cuts": reading.cuts,
            "categorical": reading.categorical,
            "missing": reading.missing,
            "chains": whole_number("`--chains`", self.chains, 1, MAX_CHAINS),
            "seed": whole_number("`--seed`", self.seed, 0),
            "split": choice("`--split`", self.split, get_args(Split)),
            "weights": choice("`--weights`", self.weights, get_args(Weights)),
        }
        if self.row_weight is not None and self.weights == "learned":
            raise InputError(
                "`--weights learned` holds back rows of equal weight, so it cannot be used with "
                "`--row-weight`. Leave it out."
            )
        if self.buffer_rows is not None:
            checked["buffer_rows"] = whole_number("`--buffer-rows`", self.buffer_rows, 1, 10**9)
        if self.half_life is not None:
            checked["half_life"] = real_number("`--half-life`", self.half_life, 1)
        if self.min_support is not None:
            checked["min_support"] = real_number(
                "`--min-support`", self.min_support, 0, 1, above=True
            )
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def reading(self, keywords: ReadKeywords) -> ReadOptions:
        """The options of these keywords, with what the model remembers of how to read a cell."""
        from veilmine.data.schema.domain import with_missing

        options = ReadOptions(**keywords)
        if options.schema is None and self.spellings is not None:
            options = replace(options, schema=self.spellings)
        return with_missing(options, self.missing)
