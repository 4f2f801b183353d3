"""`write_report`."""

import os
from typing import Any

from veilmine.errors import InputError
from veilmine.io.formats import check_writable, format_of
from veilmine.io.output.writing import open_output
from veilmine.itemsets.results.patterns import Result
from veilmine.report.mining_page import mining_page
from veilmine.report.motif_page import motif_page
from veilmine.report.selection import select
from veilmine.series.motifs.results import Motifs


def write_report(source: Any, path: str | os.PathLike[str], **options: Any) -> None:
    """Write one self-contained HTML page that says what protects it, and shows the patterns.

    Args:
        source: A model or release, the path of one, data, or what `find_motifs` returned.
        path: Ends in `.html`.
        **options: Those of `association_rules`, and none for motifs. Thresholds that are left out
            are chosen. `top` is the most rows in each table, and all itemsets hold the `target`.
    """
    if format_of(path) != "html":
        raise InputError(f"A report is a web page. End the name {path} in .html.")
    check_writable(path)
    if isinstance(source, Result):
        raise InputError("A report mines its own itemsets and rules. Pass the model or the data.")
    if isinstance(source, Motifs) and options:
        raise InputError(f"These motifs are already found, so {next(iter(options))} is of no use.")
    page = (
        motif_page(source) if isinstance(source, Motifs) else mining_page(select(source, options))
    )
    with open_output(path) as file:
        file.write(page)
