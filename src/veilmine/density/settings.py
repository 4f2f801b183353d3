"""The options for learning a model. Importing this module loads no heavy package."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from veilmine.errors import InputError
from veilmine.io.options import BinCount, Cuts, ReadOptions
from veilmine.spec import Spec, option, real, whole

MAX_CHAINS = 64
DEFAULT_MOST_ITEMS = 1_000
"""The most items of baskets that get a column, unless `min_support` needs more."""

Split = Literal["gtest", "hoeffding"]
Weights = Literal["equal", "learned"]


class TreeOptions(Spec, heading="Learning"):
    """How the chains of trees are grown."""

    chains: int = option(
        4, "K", "The chains of trees, each in its own order of columns.", whole(1, MAX_CHAINS)
    )
    split: Split = option("gtest", "gtest|hoeffding", "The test by which a leaf splits.")
    seed: int = option(0, "N", "Fixes every random choice but noise.", whole(0, 2**63 - 1))


class LearningOptions(TreeOptions):
    """How a model is learned from a stream of rows."""

    weights: Weights = option("equal", "equal|learned", "Of the chains, in their average.")
    buffer_rows: int | None = option(
        None, "N", "Rows held at a time. Default: as many as fit a fixed memory.", whole(1, 10**9)
    )
    half_life: float | None = option(
        None, "ROWS", "A row counts half after this many newer ones.", real(1)
    )


class FloorOption(Spec, heading="Learning"):
    min_support: float | None = option(
        None, "S", "For baskets: the lowest support that will be mined.", real(0, 1, above=True)
    )


class ModelOptions(FloorOption, LearningOptions, ReadOptions):
    """How a working model reads and learns. One that is not named stays as the model has it."""


class Settings(FloorOption, LearningOptions):
    """What a working model remembers of how it was asked to learn."""

    bins: BinCount = ReadOptions.bins
    cuts: Cuts | None = None
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    row_weight: str | None = None
    spellings: Mapping[str, Any] | None = None
    """The fields of a schema that say how their cells are written."""
    lineages: Sequence[tuple[str, ...]] = ()
    """Items of baskets, each followed by its groups in a hierarchy."""

    def _check(self) -> None:
        reading = ReadOptions(
            bins=self.bins, cuts=self.cuts, categorical=self.categorical, missing=self.missing
        )
        self._set(bins=reading.bins, cuts=reading.cuts)
        self._set(categorical=reading.categorical, missing=reading.missing)
        if self.row_weight is not None and self.weights == "learned":
            raise InputError(
                "`--weights learned` holds back rows of equal weight, so it cannot be used with "
                "`--row-weight`. Leave it out."
            )

    def reading(self, keywords: Mapping[str, Any]) -> ReadOptions:
        """The options of these keywords, with what the model remembers of how to read a cell."""
        from veilmine.data.schema.domain import with_missing

        options = ReadOptions(**keywords)
        if options.schema is None and self.spellings is not None:
            options = replace(options, schema={**self.spellings, "fieldsMatch": "partial"})
        return with_missing(options, self.missing)
