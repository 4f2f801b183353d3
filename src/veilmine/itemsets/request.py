"""The options for mining itemsets and rules, checked before any data is read. No heavy imports."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from veilmine.checks import real_number
from veilmine.density.query.options import GivenOption
from veilmine.errors import InputError, as_written
from veilmine.spec import Spec, option, real, whole

Method = Literal["ison", "poet", "apriori", "moment"]
Direction = Literal["higher", "lower", "both"]
Order = Literal["lift", "confidence", "support"]
METHODS: tuple[Method, ...] = get_args(Method)
EXACT_METHODS = ("apriori", "moment")

DEFAULT_CONFIDENCE = 0.8
DEFAULT_DRAWS = 100_000
DEFAULT_TOLERANCE = 0.01
DEFAULT_WINDOW = 10_000
MAX_DRAWS = 10_000_000


def check_support(flag: str, support: Any) -> float:
    """Refuse a support that is not a share, and say how to write a percentage or a count."""
    try:
        return real_number(flag, support, 0, 1, above=True)
    except InputError as error:
        advice = "For 5% of the rows write 0.05; for a number of them use `--min-count`."
        raise InputError(f"{as_written(error)} {advice}") from None


def side_of(direction: Direction | None) -> str:
    """In words, where a significant rule's ratio lies with respect to 1."""
    return {"lower": "below", "both": "other than"}.get(direction or "", "above")


class SearchLimits(Spec, heading="Search"):
    max_len: int | None = option(None, "N", "At most N items in all.", whole())
    draws: int | None = option(
        None, "N", f"For poet: the candidates. Default: {DEFAULT_DRAWS}.", whole(1, MAX_DRAWS)
    )


class MiningOptions(SearchLimits, GivenOption):
    """Which itemsets to find, and how."""

    min_support: float | None = option(
        None, "S", "The least share of the rows, such as 0.05. Default: chosen.", check_support
    )
    min_count: int | None = option(None, "N", "The same threshold as a number of rows.", whole())
    top: int | None = option(None, "K", "Only the first K results.", whole())
    target: str | None = option(
        None,
        "COLUMN|ITEM",
        "The outcome: rules predict it, and itemsets are ranked by chi-square against it.",
        lambda _, name: str(name),
    )
    with_items: Sequence[str] = option(
        (), "ITEM", "Require this item, or any value of this column.", flag="--with"
    )
    kind: Literal["all", "closed", "maximal"] = option(
        "all", "all|closed|maximal", "Which of the frequent itemsets."
    )
    ranges: bool = option(False, "", "Also join adjacent bins or small counts into wider items.")
    intervals: bool = option(False, "", "Add 95% intervals, and mark the significant rules.")
    method: Method | None = option(
        None,
        "NAME",
        "ison or poet, on a model; apriori or moment, exact, on data. "
        "Default: apriori on data that fits the buffer, else ison.",
    )
    window: int | None = option(
        None, "ROWS", f"For moment: the latest rows. Default: {DEFAULT_WINDOW}.", whole()
    )
    tolerance: float | None = option(
        None,
        "T",
        "Supports (closed) or confidences (`--prune`) this close count as equal. "
        f"Default: {DEFAULT_TOLERANCE} on a model, 0 if exact.",
        real(0, 0.5),
    )

    def _check(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise InputError("`--min-support` and `--min-count` say the same thing. Give one.")
        if self.window is not None and self.method != "moment":
            raise InputError(
                "`--window` is for `--method moment`. Add that, or leave `--window` out."
            )
        if self.draws is not None and self.method != "poet":
            raise InputError("`--draws` is for `--method poet`. Add that, or leave `--draws` out.")
        if self.method == "poet" and self.kind != "all":
            raise InputError(
                f"POEt cannot tell which itemsets are {self.kind}. Use `--method ison`."
            )
        if self.method == "moment" and (self.ranges or self.tolerance):
            option = "`--ranges`" if self.ranges else "`--tolerance`"
            raise InputError(f"Moment does not take {option}. Use `--method apriori`.")


class Request(MiningOptions):
    """A search for itemsets: its options, and what the run has settled."""

    method: Method | Any = None
    given: Any = ()
    automatic: bool = False
    """No method was named, so data is counted where it can be."""
    weighted: bool = False
    """Whether the counts are of row weights, which are rounded."""
    shortened: bool = False
    """`max_len` was chosen along with the support, not given."""
    tested: bool = False
    """Whether only significant rules will be kept."""
    for_rules: bool = False
    """Every itemset holds an item of any target. Otherwise none does, and the target ranks them."""
    pruned: bool = False
    """Most of the result will be dropped, so that it may be larger."""
    seed: int = 0

    def _check(self) -> None:
        if self.method is None:
            self._set(method="ison", automatic=True)

    def support_among(self, rows: float) -> float | None:
        """The threshold that was given, as a share of so many rows."""
        return self.min_support if self.min_count is None else self.min_count / max(rows, 1e-300)

    @property
    def narrowing(self) -> str:
        """Advice on how to cut a search for itemsets, with no option that is already in use."""
        cuts_by_top = self.kind == "all" and self.method != "poet" and not self.for_rules
        kinds = {"all": "closed|maximal", "closed": "maximal"}.get(self.kind)
        return self.advice(
            {
                "`--max-len N`": self.max_len is None,
                "`--top K`": cuts_by_top and self.top is None,
                "`--with ITEM`": not self.with_items,
                f"`--kind {kinds}`": kinds is not None and self.method != "poet",
            }
        )

    def advice(self, unused: Mapping[str, bool], threshold: str = "") -> str:
        """To raise the support or another `threshold`, or to add one of the `unused` options."""
        raised = "`--min-support`" if self.min_count is None else "`--min-count`"
        raised += f" or {threshold}" * bool(threshold)
        options = [option for option, free in unused.items() if free]
        listed = " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
        return f"Raise {raised}{f', or ask for fewer with {listed}' * bool(options)}."

    @property
    def ignores_noise(self) -> bool:
        """Whether a support may lie within a release's noise, since a test will weigh it."""
        return self.tested and self.target is not None

    @property
    def exact(self) -> bool:
        return self.method in EXACT_METHODS

    @property
    def slack(self) -> float:
        """The share by which a value may fall short of a threshold, since both are rounded."""
        return (1e-9 if self.weighted else 1e-13) if self.exact else 1e-6

    @property
    def equal_within(self) -> float:
        """The share of a support, or a confidence, by which two may differ and count as equal."""
        if self.tolerance is not None:
            return self.tolerance
        return 0.0 if self.exact else DEFAULT_TOLERANCE


class SignificantOption(Spec, heading="Rules"):
    significant: bool = option(False, "", "Only rules whose lift is above 1 beyond chance.")


class DirectionOption(Spec, heading="Rules"):
    direction: Direction | None = option(
        None, "higher|lower|both", "Which change in risk to look for. Default: higher."
    )


class RuleRequest(DirectionOption):
    """Which rules to keep."""

    adjust: Sequence[str] = option(
        (), "A,B", "Compare rows only within the strata of these columns, such as age,sex."
    )
    significant: bool | None = option(
        None,
        "",
        "Only rules that hold beyond chance. Default: on a private source, and for a `--target` "
        "with no least confidence or lift.",
    )
    min_confidence: float | None = option(
        None,
        "C",
        f"Default: {DEFAULT_CONFIDENCE}; none with `--target` or `--min-lift`.",
        real(0, 1),
    )
    min_lift: float | None = option(
        None, "L", "The least lift; 1 is independence.", real(0, math.inf)
    )
    prune: bool | None = option(
        None,
        "",
        "Drop rules that add nothing to a simpler one, or only restate another. Default: for a "
        "`--target` with no least confidence or lift.",
    )
    top: int | None = option(None, "K", "Only the first K rules.", whole())
    sort_by: Order = option("lift", "lift|confidence|support", "The order, highest first.")
    reshuffles: bool = False
    """Whether pruning leaves several rules of one itemset, for a caller that chooses."""
    by_groups: bool = True
    """Whether to drop a rule that a group's rule explains, as all but `--no-prune` do."""

    def settled(self, target: str | None, *, private: bool = False) -> "RuleRequest":
        """The request with the defaults that suit its target and its source."""
        unbounded = (target is not None or self.by_risk) and self.unbounded
        return replace(
            self,
            min_confidence=0.0 if unbounded else self.min_confidence,
            significant=unbounded or private if self.significant is None else self.significant,
            prune=unbounded if self.prune is None else self.prune,
            by_groups=self.prune is not False,
        )

    @property
    def unbounded(self) -> bool:
        """Whether neither a least confidence nor a least lift was given."""
        return self.min_confidence is None and self.min_lift is None

    @property
    def by_risk(self) -> bool:
        """Whether rules are judged by their risk ratio, since lift would not do."""
        return bool(self.adjust) or self.direction in ("lower", "both")

    @property
    def confidence(self) -> float:
        """The threshold in force: a lift given alone is the only one."""
        if self.min_confidence is not None:
            return self.min_confidence
        return DEFAULT_CONFIDENCE if self.min_lift is None else 0.0
