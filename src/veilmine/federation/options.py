"""The options of sites, data sets, runs and relays. Importing this loads no heavy package."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from veilmine.density.settings import FloorOption, TreeOptions
from veilmine.errors import InputError
from veilmine.federation import MAX_TIMEOUT, MIN_TIMEOUT, TIMEOUT
from veilmine.guarantee.options import MAX_ROWS, BudgetOptions, ReleaseRequest, SeriesPrivacy
from veilmine.io.options import BinOptions, ColumnOptions, ReadOptions, SchemaOption
from veilmine.itemsets.request import SignificantOption
from veilmine.kinds import Kind
from veilmine.motifs.parameters import MotifOptions
from veilmine.series.read.series_options import MeterOptions, SeriesColumns
from veilmine.shapes.parameters import SideBySide
from veilmine.spec import Spec, option, real, required, whole


def _spellings(flag: str, pairs: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        own, *agreed = re.split("(?<![<>])=", pair, maxsplit=1)  # A value may be "<=50K".
        if not agreed:
            raise InputError(f"{flag} needs OWN=AGREED, as in F=female, not {pair!r:.60}.")
        if found.setdefault(own, agreed[0]) != agreed[0]:
            raise InputError(f"{flag} gives {own!r:.60} two spellings. Keep one.")
    return found


def _recodings(flag: str, texts: list[str]) -> dict[str, dict[str, str]]:
    pairs: dict[str, list[str]] = {}
    for text in texts:
        column, colon, pair = text.partition(":")
        if not colon:
            raise InputError(
                f"--recode needs a column first, as in sex:F=female, not {text!r:.60}."
            )
        pairs.setdefault(column, []).append(pair)
    return {column: _spellings("--recode", own) for column, own in pairs.items()}


class Whereabouts(Spec):
    """What a card says of where its site is."""

    address: str | None = option(None, "HOST:PORT", "Where partners reach the site.")
    relay: str | None = option(
        None, "URL", "In place of `--address`: a relay, ws:// or wss://. No port is opened."
    )


class SiteSpec(Whereabouts):
    """A new site."""

    name: str = required("NAME", "What partners call this site.")
    listen: str | None = option(
        None, "HOST:PORT", "Where it listens, as behind a router. Default: the address."
    )

    def _check(self) -> None:
        if self.relay is not None and self.listen is not None:
            raise InputError("A site with a relay listens nowhere. Leave out `--listen`.")


class RelaySpec(Spec):
    """How a relay listens, and what it bounds. A run of 128 sites takes 633 connections."""

    listen: str = required("HOST:PORT", "Where the sites reach the relay.")
    certificate: Path | None = option(None, "FILE", "A certificate chain in PEM, to serve wss://.")
    key: Path | None = option(None, "FILE", "Its private key, if that is another file.")
    max_connections: int = option(1000, "N", "A run takes five for each site.", whole())
    idle: float = option(
        3600.0, "SECONDS", "After which a call that carries nothing is ended.", real(above=True)
    )

    def _check(self) -> None:
        if self.key is not None and self.certificate is None:
            raise InputError("`--key` belongs to a certificate. Add `--certificate`.")


class ShareSpec(MeterOptions, ReadOptions, heading="Sharing"):
    """What an owner says about a data set."""

    unit: str | None = option(None, "TEXT", "Of the readings; all sites must agree.")
    variable: str | None = option(
        None, "TEXT", "What is measured, likewise. Default: the data set's name."
    )
    allow_exact_counts: bool = option(
        False, "", "Permit every run without `--epsilon`. These can show single rows."
    )
    person: str | None = option(
        None, "COL", "The column that says whose a row is. Private runs must hide whole persons."
    )
    privacy_unit: Literal["row", "basket", "window", "series"] | None = option(
        None,
        "row|basket|window|series",
        "In place of `--person`, what private runs hide. Default: a row, a basket, or a whole "
        "series where there are several.",
    )
    max_rows: int | None = option(
        None,
        "N",
        "The most rows that one person counts as here, whatever a run asks for.",
        whole(1, MAX_ROWS),
    )
    rename: Mapping[str, str] | None = option(
        None,
        "OWN=AGREED",
        "The agreed name of a column or an item. Other options name columns as the files do.",
        parse=_spellings,
        many=True,
    )
    recode: Mapping[str, Mapping[Any, Any]] | None = option(
        None,
        "COLUMN:OWN=AGREED",
        'The agreed spelling of a value; in Python, {"sex": {"w": "female"}}.',
        parse=_recodings,
        many=True,
    )

    def _check(self) -> None:
        if self.max_rows is not None and self.person is None:
            raise InputError("`--max-rows` bounds the rows of a person. Name them in `--person`.")
        if self.person is not None and self.privacy_unit not in (None, "series"):
            raise InputError("`--person` and `--privacy-unit` both say who is hidden. Give one.")


class RunOptions(Spec, heading="Sites"):
    """Whom a run invites, and how long it waits."""

    sites: Sequence[str] = option((), "A,B", "The partners to invite. Default: all trusted.")
    timeout: float = option(
        TIMEOUT, "SECONDS", "After which a silent site is given up.", real(MIN_TIMEOUT, MAX_TIMEOUT)
    )
    patience: float = option(
        900.0,
        "SECONDS",
        "For one step of a site that is still working.",
        real(0, math.inf, above=True),
    )
    shared_noise: bool = option(
        False, "", "With `--epsilon`, each site adds only a part of the noise. All must allow it."
    )


class MotifRun(MotifOptions, SeriesPrivacy, SeriesColumns, RunOptions):
    pass


class ShapeRun(SideBySide, SeriesPrivacy, SeriesColumns, RunOptions):
    pass


class LearnRun(ReleaseRequest, BinOptions, ColumnOptions, FloorOption, TreeOptions, RunOptions):
    privacy_unit: Literal["row", "basket"] | None = option(
        None, "row|basket", "Only a check on what this site shares by.", private=True
    )
    update: Any = option(None, "RELEASE", "Go on from this private release.", private=True)

    def _check(self) -> None:
        self.require_epsilon("person", "target", "min_support")


class ConfirmRun(SignificantOption, BudgetOptions, SchemaOption, RunOptions, heading="Privacy"):
    max_rows: int | None = option(
        None, "N", "The most rows that a person counts as: this site's own, or 1.", private=True
    )


def run_spec(kind: Kind) -> type[Spec]:
    """Return the options of a kind's run across sites: its search, a budget and whom to invite."""
    assert kind.search is not None
    privacy = (SeriesPrivacy, SeriesColumns) if kind.data == "series" else (BudgetOptions,)
    return type(f"{kind.name.title()}Run", (kind.search, *privacy, RunOptions), {})
