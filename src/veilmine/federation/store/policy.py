"""`site.toml`: where a site listens, and what its owner lets runs do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from veilmine._runtime.atomic import atomic_write
from veilmine._runtime.documents import Format, Record
from veilmine.errors import RefusedError
from veilmine.federation.store import truncation
from veilmine.federation.store.cards import host_and_port
from veilmine.federation.store.documents import Name

MAX_SITES = 128
MAX_WORDS = 2**24

PrivacyUnit = Literal["window", "series", "row", "basket", "person"]

TEMPLATE = """\
# The policy of this Veilmine site. Every run reads it afresh; only `listen` needs a restart.
version = 3

# Where `veilmine site serve` listens. Behind a router it differs from the address on the card.
# A site with a relay on its card opens no port, whatever stands here.
listen = "{listen}"

[policy]
# Which trusted sites may start a run, and which may be in one. "*" stands for all of them.
initiators = ["*"]
partners = ["*"]

# How many other sites may pool what they see without isolating this one.
# A run needs two more sites with data than that.
colluders = 1

# Whether to go on when an invited site declines or cannot be reached.
allow_smaller_group = true

# The lowest privacy level of a motif run, in the data's units. 0 accepts any.
min_privacy_level = 0

# The most possible words (alphabet ^ word) of a motif run. Each costs 8 bytes on the network.
max_words = 16777216

# How many different exact runs may be proposed on one data set. Each tells a little more.
max_exact_runs = 100

# The largest share of a column that may miss the schema of an exact run.
max_outside_schema = 0.2

# Which runs need --epsilon. "auto": all, but on data that is shared with --allow-exact-counts.
# false also lets series answer coarse exact motif runs, and true allows no exact run at all.
require_dp = "auto"

# The units that a data set may be shared with. A whole series is stronger than a window, and a
# person than a row or a basket.
privacy_units = ["window", "series", "row", "basket", "person"]

# true accepts runs with --shared-noise. They are more accurate, but this site's guarantee then
# fails if more sites than `colluders` collude, the initiator included, or others skip their part.
allow_shared_noise = false

# What all runs with --epsilon may spend on one data set. Its first such run fixes this total in
# a ledger; after that it can only be lowered.
total_epsilon = 3.0
total_delta = 1e-6

# The most that one run may spend of that.
max_run_epsilon = 3.0

# Which runs of other sites wait for your yes or no (`veilmine site requests`): "none", "exact"
# (those without --epsilon) or "all". A run is held for `approval_seconds`. If you answer later,
# its initiator starts it again.
approve = "none"
approval_seconds = 600

# Any of these settings can differ for one data set:
# [datasets.load]
# require_dp = true

# Keep the next line last. Without it the file counts as cut short, and the site joins no run.
[end]
"""


class PolicyError(RefusedError):
    """A site will not take part. Other sites see the message, so it holds no data and no path."""


class Policy(Record, frozen=True):
    initiators: tuple[str, ...] = ("*",)
    partners: tuple[str, ...] = ("*",)
    colluders: Annotated[int, Meta(ge=1, le=MAX_SITES - 2)] = 1
    allow_smaller_group: bool = True
    min_privacy_level: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    max_words: Annotated[int, Meta(ge=1, le=MAX_WORDS)] = MAX_WORDS
    max_exact_runs: Annotated[int, Meta(ge=0, le=10_000)] = 100
    max_outside_schema: Annotated[float, Meta(ge=0, le=1)] = 0.2
    require_dp: bool | Literal["auto"] = "auto"
    privacy_units: tuple[PrivacyUnit, ...] = get_args(PrivacyUnit)
    allow_shared_noise: bool = False
    total_epsilon: Annotated[float, Meta(ge=1e-6, le=1e300)] = 3.0
    total_delta: Annotated[float, Meta(ge=1e-100, lt=1)] = 1e-6
    max_run_epsilon: Annotated[float, Meta(ge=1e-6, le=1e300)] | None = 3.0
    approve: Literal["none", "exact", "all"] = "none"
    approval_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 600.0

    def holds(self, *, private: bool) -> bool:
        """Return whether another site's run must wait for the owner."""
        return self.approve == "all" or (self.approve == "exact" and not private)

    def check_initiator(self, name: str) -> None:
        if not {"*", name} & {*self.initiators}:
            raise PolicyError(f"Its policy does not let {name} start a run (initiators).")
        self.check_partners([name], invited=2)

    def admits(self, partner: str) -> bool:
        return "*" in self.partners or partner in self.partners

    def check_partners(self, others: Sequence[str], *, invited: int) -> None:
        """Refuse barred partners or a shrunken group. `invited` counts this site too."""
        if barred := [name for name in others if not self.admits(name)]:
            raise PolicyError(f"Its policy allows no run with {', '.join(barred)} (partners).")
        if len(others) + 1 < invited and not self.allow_smaller_group:
            raise PolicyError(
                "Its policy does not allow going on without an invited site (allow_smaller_group)."
            )

    def check_holders(self, holders: int) -> None:
        if holders < self.colluders + 2:
            raise PolicyError(
                f"Its policy asks for at least {self.colluders + 2} sites that hold data "
                f"(colluders = {self.colluders}), and this run has {holders}."
            )

    def check_exact(self, *, allowed: bool, coarse: bool) -> None:
        """Refuse a run without noise, unless the data set `allowed` all or this one is `coarse`."""
        if self.require_dp is True:
            raise PolicyError("Its policy allows only runs with `--epsilon` (require_dp).")
        if not allowed and not (coarse and self.require_dp is False):
            also = ", or for coarse motifs set require_dp = false in site.toml" * coarse
            raise PolicyError(
                "It answers only runs with `--epsilon`, as exact sums can show single rows. Its "
                f"owner can allow them with 'veilmine site share --allow-exact-counts'{also}."
            )

    def check_unit(self, unit: str) -> None:
        if unit not in self.privacy_units:
            raise PolicyError(
                f"Its policy allows no run that protects one {unit} (privacy_units). Its owner can "
                f'add "{unit}" to that list in site.toml.'
            )

    def check_words(self, word: int, alphabet: int) -> None:
        if alphabet**word > self.max_words:
            raise PolicyError(
                f"`--word {word}` with `--alphabet {alphabet}` makes {alphabet**word:,} possible "
                f"words, and it takes up to {self.max_words:,} (max_words). Lower either."
            )

    def check_shared_noise(self) -> None:
        if not self.allow_shared_noise:
            raise PolicyError(
                "Its policy does not allow `--shared-noise` (allow_shared_noise). Leave it out."
            )

    def check_level(self, level: float | None) -> None:
        """Refuse a privacy level that is too low or unknown (None), without telling it."""
        if self.min_privacy_level and (level is None or level < self.min_privacy_level):
            fix = "Give `--center` and `--scale`" if level is None else "Try a smaller `--alphabet`"
            raise PolicyError(
                f"The run does not reach the privacy level of {self.min_privacy_level:g} that its "
                f"policy asks for (min_privacy_level). {fix}."
            )


class PolicyFile(Record, frozen=True):
    listen: str
    policy: Policy = Policy()
    datasets: dict[Name, dict[str, Any]] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.listen:
            host_and_port(self.listen)
        for name in self.datasets:
            try:
                self.policy_of(name)
            except msgspec.ValidationError as error:
                raise ValueError(f"{error} in [datasets.{name}]") from None

    def policy_of(self, dataset: str) -> Policy:
        settings = msgspec.structs.asdict(self.policy) | self.datasets.get(dataset, {})
        return msgspec.convert(settings, Policy)


def _decode_whole(content: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.toml.decode(content)
    if fields.get("version") == 1 and "end" not in fields:
        truncation.check_version_1(content.decode())
    elif fields.get("version") in range(1, POLICY.version + 1):
        truncation.check_end_line(content.decode())
        fields.pop("end", None)
    return fields


def _add_earlier_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    """Before version 3, this is what a file meant by saying nothing."""
    silent = {"require_dp": False, "privacy_units": ["window", "series"], "total_epsilon": 10.0}
    stated = msgspec.convert(fields.get("policy", {}), dict[str, Any])
    return fields | {"policy": silent | {"max_run_epsilon": None} | stated}


POLICY = Format(
    PolicyFile,
    "policy",
    version=3,
    upgrades={1: dict, 2: _add_earlier_defaults},
    decode=_decode_whole,
)


def read_policy(path: Path, copy: Path | None = None, *, remember: bool = False) -> PolicyFile:
    """Return the policy in a file that is whole.

    A file of version 1 has no end line, so it is compared with a `copy`, which `remember` renews.
    """
    with POLICY.explain_errors(path, fix="Correct it; until then the site joins no run."):
        with path.open("rb") as file:
            content = file.read(POLICY.limit + 1)
        policies = POLICY.parse(content)
        seen = copy.read_bytes() if copy and copy.exists() else b""
        truncation.check_against(content, seen)
    if copy and remember and content != seen:
        with atomic_write(copy, private=True) as kept:
            kept.write(content)
    return policies
