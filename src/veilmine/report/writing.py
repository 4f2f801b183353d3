"""`write_report`: one HTML page of itemsets and rules, of motifs or of shapes."""

import os
from typing import Any

from veilmine.api.load import load_result
from veilmine.api.specs import ReportSpec
from veilmine.errors import InputError
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.outputs import check_output, input_files
from veilmine.io.output.result import Result
from veilmine.io.output.saved import is_result_file
from veilmine.io.output.writing import open_output
from veilmine.itemsets.results.patterns import Patterns
from veilmine.kinds import kind_named
from veilmine.report.document import data_name
from veilmine.report.patterns.page import pattern_page
from veilmine.report.patterns.saved import saved_contents
from veilmine.report.patterns.selection import select
from veilmine.spec import takes


@takes(ReportSpec)
def write_report(source: Any, path: str | os.PathLike[str], spec: ReportSpec) -> None:
    """Write one self-contained HTML page: who may have it, its findings, and all the patterns.

    The options are those of `association_rules`, and results take none. Thresholds left out
    are chosen, `top` is the most rows in each table, and all itemsets hold the `target`.

    Args:
        source: A model or release, data, or a result (itemsets, rules, motifs or shapes); or the
            path of any of them, which for a result is its JSON.
        path: Ends in `.html`.
    """
    if format_of(path) != "html":
        raise InputError(f"A report is a web page. End the name {path} in .html.")
    check_output(path, input_files([source, *spec.files()]), force=spec.force)
    page = _page(source, spec.name or data_name(source, private=spec.budget is not None), spec)
    with open_output(path) as file:
        file.write(page)


def _page(source: Any, name: str | None, spec: ReportSpec) -> bytes:
    if is_result_file(source):
        source = load_result(source if isinstance(source, str | os.PathLike) else source[0])
    if not isinstance(source, Result):
        return pattern_page(select(source, spec), name)
    if late := spec.changed(but=("name", "intervals", "force")):
        raise InputError(
            f"This result is already found, so {late[0].marked} is of no use. "
            "Leave it out, or report on the model or the data."
        )
    page: bytes = kind_named(source.kind).load("page")(source, name)
    return page


def pattern_result_page(result: Patterns[Any], name: str | None) -> bytes:
    """The page of itemsets or rules that are already found."""
    return pattern_page(saved_contents(result), name)
