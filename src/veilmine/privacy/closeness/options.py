"""The options of t-closeness. Importing this module loads no heavy package."""

from collections.abc import Sequence

from veilmine.checks import as_texts
from veilmine.errors import InputError
from veilmine.io.options import ColumnNames, ReadOptions
from veilmine.spec import Spec, option, real, required, whole


class SensitiveOptions(Spec):
    """Which columns are sensitive, and how distance between their values is measured."""

    sensitive: ColumnNames = option((), "A,B", "The sensitive columns, taken together.")
    ordered: bool | None = option(
        None,
        "",
        "One column's values are ranks (earth mover's distance), or categories (total variation). "
        "Default: ranks if it is binned.",
        off="--unordered",
    )
    order: Sequence[str | float] | None = option(
        None, "LOW,HIGH", "Its values from low to high, if they are text.", many=True
    )

    def _check(self) -> None:
        if self.ordered not in (None, True, False):
            raise InputError("ordered is True or False. List the values in `--order`.")
        if self.order is not None and self.ordered is False:
            raise InputError("`--order` contradicts `--unordered`. Leave one out.")

    @property
    def ranking(self) -> bool | Sequence[str] | None:
        """The values in their order, or else whether they have one."""
        return self.ordered if self.order is None else as_texts(self.order)


class ProtectOptions(SensitiveOptions):
    t: float = required(
        "T",
        "The furthest that their distribution may move from the overall one, from 0 to 1.",
        real(0, 1),
    )
    min_group: int = option(
        10,
        "N",
        "Pool the values and leaves that the model expects in fewer rows than this. A leaf may "
        "still match fewer real rows.",
        whole(1, 10**9),
    )


class AuditOptions(SensitiveOptions, ReadOptions):
    pass
