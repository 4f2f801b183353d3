"""`veilmine evaluate` and `veilmine generate`."""

from collections.abc import Mapping
from typing import BinaryIO, ClassVar

import veilmine as vm
from veilmine.api.specs import EvaluateSpec
from veilmine.cli.arguments import Data
from veilmine.cli.command import Group, command
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.datasets.options import GeneratorOptions, QuestOptions
from veilmine.io.output.options import PlotOutput

_POKER = "veilmine generate poker --rows 1025015 -o poker.csv.gz"


@command(
    """
    veilmine evaluate table.csv --min-support 0.01,0.05 --plot scores.png
    veilmine evaluate table.csv --epsilon 1 --schema table.schema.json --target outcome
    """,
    common="min_support methods epsilon schema target output",
)
def evaluate(data: Data, spec: EvaluateSpec, output: PlotOutput) -> None:
    """Measure how well each method finds the exact itemsets of your data.

    With --epsilon and --schema, rehearse a private release instead. That output is not private, so
    there is no ledger to charge.
    """
    from veilmine.api.rehearsal import NOT_PRIVATE

    scores = vm.evaluate(data, **spec.keywords())
    if output.plot is not None:
        vm.plot_evaluation(scores, path=output.plot)
    readable = output.format == "table"
    table = scores._readable if readable else scores.to_arrow
    emit(output, table=table, document=scores.to_dict, heading=scores._heading())
    if spec.epsilon is not None and (not readable or output.output is not None):
        tell(NOT_PRIVATE)


generate = Group("generate", "Write synthetic data for experiments.", _POKER)


class _QuestOutput(Output):
    extra_formats = ("fimi",)
    extensions: ClassVar[Mapping[str, str]] = {"dat": "fimi", "txt": "fimi"}


@command(
    """
    veilmine generate quest --rows 500000 --pattern-length 2 -o quest.parquet
    veilmine generate quest --rows 100000 --items 1000 --transaction-length 10 -o t10.dat
    """,
    common="rows output",
    group=generate,
)
def quest(spec: QuestOptions, output: _QuestOutput) -> None:
    """IBM Quest transactions: a table of 0 and 1, or one basket a line in a .dat file."""
    import pyarrow.compute as pc

    from veilmine.io.cells import text_array

    def write_lines(file: BinaryIO) -> None:
        for batch in batches:
            lines = pc.binary_join(batch["items"], text_array([" "])[0]).to_pylist()
            file.write("\n".join([*lines, ""]).encode())

    batches = vm.generate_quest(**spec.keywords(), baskets=output.format == "fimi")
    emit(output, table=lambda: batches, extras={"fimi": write_lines})


@command(_POKER, group=generate)
def poker(spec: GeneratorOptions, output: Output) -> None:
    """Dealt poker hands: five suits and ranks, and the class of the hand."""
    batches = vm.generate_poker(**spec.keywords())
    emit(output, table=lambda: batches)
