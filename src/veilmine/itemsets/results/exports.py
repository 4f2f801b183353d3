"""Results in the formats of other mining tools: FIMI, SPMF and PMML, with any guarantee."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Guarantee
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.writing import Writers, json_text
from veilmine.itemsets.items import names_in
from veilmine.itemsets.results.measures import rule_measures
from veilmine.itemsets.sets import PAD, Sets

GUARANTEE_KEY = "veilmine.guarantee"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What would end an item in the line formats, be taken for their markup, or drive a terminal.
_NOT_IN_TOKEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|^(?=[#%@]|==>$)")


class Export(NamedTuple):
    """Itemsets as arrays, and for rules each one's whole, antecedent and consequent among them."""

    heading: str
    method: str
    names: Sequence[str]
    sets: Sets
    counts: Ints
    total: int
    rows: int
    min_support: float
    guarantee: Guarantee | None = None
    rules: Ints | None = None
    min_confidence: float = 0
    reversed_by: Sequence[list[str]] | None = None

    def writers(self) -> Writers:
        """The formats that suit the result."""

        def writer(lines: Callable[[Export], Iterator[str]]) -> Callable[[BinaryIO], object]:
            return lambda file: file.writelines(f"{line}\n".encode() for line in lines(self))

        if self.rules is not None:
            return {"spmf": writer(_spmf_rules), "pmml": writer(_pmml)}
        return {"fimi": writer(_fimi), "spmf": writer(_spmf_itemsets), "pmml": writer(_pmml)}


def with_guarantee(table: pa.Table, guarantee: Guarantee | None) -> pa.Table:
    """The table with the guarantee as JSON in its metadata, which Parquet keeps."""
    if guarantee is None:
        return table
    return table.replace_schema_metadata({GUARANTEE_KEY: json_text(guarantee)})


def _spmf_comments(result: Export) -> list[str]:
    return [f"# {escape_controls(result.guarantee['summary'])}"] if result.guarantee else []


def _tokens(names: Sequence[str]) -> list[str]:
    tokens = [_NOT_IN_TOKEN.sub("_", name) for name in names]
    if len(set(tokens)) < len(tokens):
        raise InputError(
            "FIMI and SPMF write a space as _, and two items would then look alike. "
            "Write CSV, JSON, Parquet or PMML instead."
        )
    return tokens


def _supports_in_rows(result: Export) -> Ints:
    """These formats give a support as a number of rows."""
    return np.asarray(np.rint(result.counts / result.total * result.rows), np.int64)


def _lines(result: Export) -> pa.Array:
    """Each itemset's items, with spaces between."""
    held = result.sets != PAD
    items = (
        text_array(_tokens(result.names))
        .cast(pa.large_string())
        .take(arrow_numbers(result.sets[held]))
    )
    sets = pa.LargeListArray.from_arrays(arrow_numbers(starts_of(held.sum(axis=1))), items)
    return pc.binary_join(sets, text_array([" "]).cast(pa.large_string())[0])


def _itemset_lines(result: Export, before: str, after: str) -> Iterator[str]:
    """All the lines as one text, if there are any. Each has its support between these marks."""
    rows = arrow_numbers(_supports_in_rows(result)).cast(pa.large_string())
    start, end, nothing = text_array([before, f"{after}\n", ""]).cast(pa.large_string())
    if len(lines := pc.binary_join_element_wise(_lines(result), start, rows, end, nothing)):
        yield str(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py() - 1], "utf-8")


def _fimi(result: Export) -> Iterator[str]:
    return _itemset_lines(result, " (", ")")


def _spmf_itemsets(result: Export) -> Iterator[str]:
    yield from _spmf_comments(result)
    yield from _itemset_lines(result, " #SUP: ", "")


def _spmf_rules(result: Export) -> Iterator[str]:
    lines, rows = _lines(result).to_pylist(), _supports_in_rows(result).tolist()
    yield from _spmf_comments(result)
    for (whole, left, right), (confidence, lift), against in _rules(result, "confidence", "lift"):
        yield (
            f"{lines[left]} ==> {lines[right]} "
            f"#SUP: {rows[whole]} #CONF: {confidence} #LIFT: {lift}"
            f"{' #REVERSED_BY: ' * bool(against)}{' '.join(_tokens(against))}"
        )


def _rules(result: Export, *names: str) -> Iterator[tuple[list[int], list[float], list[str]]]:
    """Each rule's entries, these measures of it, and the columns that reverse it."""
    assert result.rules is not None
    joint, antecedent, consequent = result.counts[result.rules.T]
    measures = rule_measures(joint, antecedent, consequent, result.total)
    values = np.column_stack([measures[name] for name in names])
    against = repeat(list[str]()) if result.reversed_by is None else result.reversed_by
    return zip(result.rules.tolist(), values.tolist(), against, strict=False)


def _xml(text: str) -> str:
    from xml.sax.saxutils import quoteattr  # It imports urllib, which is slow.

    return quoteattr(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text))


def _pmml(result: Export) -> Iterator[str]:
    """A PMML 4.4 association model over transactions whose items are named as everywhere else."""
    rules = result.rules
    entries = np.arange(len(result.counts)) if rules is None else np.unique(rules[:, 1:])
    sets = result.sets[entries]
    items = np.unique(sets[sets != PAD]).tolist()
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">'
    yield f"  <Header description={_xml(result.heading)}>"
    if result.guarantee is not None:
        yield f'    <Extension name="{GUARANTEE_KEY}" value={_xml(json_text(result.guarantee))}/>'
    yield '    <Application name="Veilmine"/>'
    yield "  </Header>"
    yield '  <DataDictionary numberOfFields="2">'
    yield '    <DataField name="transaction" optype="categorical" dataType="string"/>'
    yield '    <DataField name="item" optype="categorical" dataType="string"/>'
    yield "  </DataDictionary>"
    yield (
        f'  <AssociationModel functionName="associationRules" '
        f'algorithmName="{result.method}" numberOfTransactions="{result.rows}" '
        f'minimumSupport="{min(result.min_support, 1.0)}" '
        f'minimumConfidence="{result.min_confidence}" '
        f'numberOfItems="{len(items)}" numberOfItemsets="{len(sets)}" '
        f'numberOfRules="{0 if rules is None else len(rules)}">'
    )
    yield "    <MiningSchema>"
    yield '      <MiningField name="transaction" usageType="group"/>'
    yield '      <MiningField name="item" usageType="active"/>'
    yield "    </MiningSchema>"
    for item in items:
        yield f'    <Item id="{item + 1}" value={_xml(result.names[item])}/>'
    references = names_in(sets, [f'<ItemRef itemRef="{n + 1}"/>' for n in range(len(result.names))])
    supports = (result.counts[entries] / result.total).tolist()
    for entry, held, support in zip(entries.tolist(), references, supports, strict=True):
        yield (
            f'    <Itemset id="{entry + 1}" support="{support}" numberOfItems="{len(held)}">'
            f"{''.join(held)}</Itemset>"
        )
    names = ("support", "confidence", "lift", "leverage")
    for (_, left, right), values, against in () if rules is None else _rules(result, *names):
        measures = " ".join(map('{}="{}"'.format, names, values))
        marks = "".join(f'<Extension name="reversed_by" value={_xml(own)}/>' for own in against)
        end = f">{marks}</AssociationRule>" if marks else "/>"
        sides = f'antecedent="{left + 1}" consequent="{right + 1}"'
        yield f"    <AssociationRule {sides} {measures}{end}"
    yield "  </AssociationModel>"
    yield "</PMML>"
