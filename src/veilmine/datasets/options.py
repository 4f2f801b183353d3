"""The options of the generators. Importing this module loads no heavy package."""

from veilmine.spec import Spec, option, real, required, whole


class GeneratorOptions(Spec):
    rows: int = required("N", "How many, up to 50 million.", whole(1, 50_000_000), kw_only=False)
    seed: int = option(0, "N", "The same seed gives the same rows.", whole(0, 2**63 - 1))


class QuestOptions(GeneratorOptions):
    items: int = option(10, "N", "Distinct items.", whole(1, 100_000))
    transaction_length: float = option(4, "T", "The mean items a transaction.", real(1, 100))
    pattern_length: float = option(4, "AP", "The mean items a pattern.", real(1, 100))
    patterns: int = option(100, "L", "Hidden patterns.", whole(1, 100_000))
    baskets: bool = option(False, "", "Give one column of lists of items.", flag="")
