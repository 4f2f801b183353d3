"""`write_report`: one HTML page of itemsets and rules, of motifs or of shapes."""

import os
from typing import Any, Unpack

from veilmine.api.itemsets import RuleKeywords
from veilmine.checks import keywords
from veilmine.errors import InputError
from veilmine.io.formats import check_writable, format_of
from veilmine.io.output.writing import open_output
from veilmine.itemsets.results.result import Result
from veilmine.report.mining_page import mining_page
from veilmine.report.motif_page import motif_page
from veilmine.report.selection import select
from veilmine.report.shapes.page import shape_page
from veilmine.series.motifs.results import Motifs
from veilmine.series.shapes.results import Shapes


@keywords
def write_report(
    source: Any, path: str | os.PathLike[str], **options: Unpack[RuleKeywords]
) -> None:
    """Write one self-contained HTML page that says what protects it, and shows the patterns.

    The options are those of `association_rules`, and results take none. Thresholds left out
    are chosen, `top` is the most rows in each table, and all itemsets hold the `target`.

    Args:
        source: A model or release, the path of one, data, or motifs or shapes that were found.
        path: Ends in `.html`.
    """
    if format_of(path) != "html":
        raise InputError(f"A report is a web page. End the name {path} in .html.")
    check_writable(path)
    if isinstance(source, Result):
        raise InputError("A report mines its own itemsets and rules. Pass the model or the data.")
    if isinstance(source, Motifs | Shapes) and options:
        found = type(source).__name__.lower()
        raise InputError(f"These {found} are already found, so {next(iter(options))} is of no use.")
    if isinstance(source, Shapes):
        page = shape_page(source)
    elif isinstance(source, Motifs):
        page = motif_page(source)
    else:
        page = mining_page(select(source, options))
    with open_output(path) as file:
        file.write(page)
