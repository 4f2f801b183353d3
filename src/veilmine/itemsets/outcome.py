"""The value of a `--target` that default thresholds have to suit."""

from typing import NamedTuple

from veilmine.data.items import Span, named_spans
from veilmine.itemsets.mining_source import MiningSource

# Of a column's values, one in a smaller share of the rows is passed over as a stray.
_STRAY = 0.01


class Outcome(NamedTuple):
    """An item, its support, and the number of values of the target that it was chosen from."""

    span: Span
    share: float
    values: int


def outcome_of(source: MiningSource, target: str) -> Outcome:
    """The item that `target` names, or the rarest value of that column, strays aside."""
    spans = named_spans(source.domain, target, "`--target`")
    shares = {span: source.weight(span) / source.total for span in spans}
    held = [span for span in spans if shares[span]] or spans
    usual = [span for span in held if shares[span] >= _STRAY]
    rarest = min(usual if len(usual) > 1 else held, key=shares.__getitem__)
    return Outcome(rarest, shares[rarest], len(held))
