"""The options for asking a model. Importing this module loads no heavy package."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from veilmine.checks import whole_number
from veilmine.spec import Spec, option, required, whole

Statements = str | Iterable[str] | Mapping[str, Any] | None
"""Items such as `age>=30`, or a mapping from columns to values; see `Model.probability`."""


class GivenOption(Spec, heading="Search"):
    given: Statements = option(
        (), "ITEM", "Evidence, such as job=nurse or 'age>=30'; job=nurse@0.7 is soft."
    )


class SampleOptions(GivenOption, heading="Options"):
    n: int = required(
        "N",
        "How many rows to draw.",
        lambda _, n: whole_number("The number of rows", n, 0, 10**12),
        flag="--rows -n",
        kw_only=False,
    )
    require: str | Sequence[str] = option(
        (), "A>=B", "Keep only rows that meet this, such as 'left>=admitted'."
    )
    seed: int = option(0, "N", "Another seed gives other rows.", whole(0, 2**63 - 1))
