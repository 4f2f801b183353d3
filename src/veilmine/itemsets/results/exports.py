"""Results in the formats of other mining tools: FIMI, SPMF and PMML, with any guarantee."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import starts_of
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Guarantee
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.writing import Writers, json_text
from veilmine.itemsets.items import names_in
from veilmine.itemsets.sets import PAD, lengths_of, stack, unique_sets

if TYPE_CHECKING:
    from veilmine.itemsets.results.patterns import Patterns

GUARANTEE_KEY = "veilmine.guarantee"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What would end an item in the line formats, be taken for their markup, or drive a terminal.
_NOT_IN_TOKEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|^(?=[#%@]|==>$)")


def writers_of(result: "Patterns[Any]") -> Writers:
    """The formats that suit the result."""

    def writer(lines: Callable[[Any], Iterator[str]]) -> Callable[[BinaryIO], object]:
        return lambda file: file.writelines(f"{line}\n".encode() for line in lines(result))

    fimi = {"fimi": writer(_fimi)} if result.kind == "itemsets" else {}
    return {**fimi, "spmf": writer(_spmf), "pmml": writer(_pmml)}


def with_guarantee(table: pa.Table, guarantee: Guarantee | None) -> pa.Table:
    """The table with the guarantee as JSON in its metadata, which Parquet keeps."""
    if guarantee is None:
        return table
    return table.replace_schema_metadata({GUARANTEE_KEY: json_text(guarantee)})


def _fimi(result: "Patterns[Any]") -> Iterator[str]:
    return _joined(_spaced(result, "items"), " (", _in_rows(result), ")")


def _spmf(result: "Patterns[Any]") -> Iterator[str]:
    if result.privacy:
        yield f"# {escape_controls(result.privacy.summary)}"
    if result.kind == "itemsets":
        yield from _joined(_spaced(result, "items"), " #SUP: ", _in_rows(result))
        return
    ends = [
        f" #CONF: {confidence} #LIFT: {lift}"
        f"{' #REVERSED_BY: ' * bool(against)}{' '.join(_tokens(against))}"
        for (confidence, lift), against in _measures(result, "confidence", "lift")
    ]
    left, right = _spaced(result, "antecedents"), _spaced(result, "consequents")
    yield from _joined(left, " ==> ", right, " #SUP: ", _in_rows(result), _texts(ends))


def _tokens(names: Sequence[str]) -> list[str]:
    tokens = [_NOT_IN_TOKEN.sub("_", name) for name in names]
    if len(set(tokens)) < len(tokens):
        raise InputError(
            "FIMI and SPMF write a space as _, and two items would then look alike. "
            "Write CSV, JSON, Parquet or PMML instead."
        )
    return tokens


def _texts(texts: Sequence[str]) -> pa.Array:
    return text_array(texts).cast(pa.large_string())


def _in_rows(result: "Patterns[Any]") -> pa.Array:
    """These formats give a support as a number of rows."""
    rows = np.rint(np.nan_to_num(result._values["support"]) * result.rows).astype(np.int64)
    return arrow_numbers(rows).cast(pa.large_string())


def _spaced(result: "Patterns[Any]", side: str) -> pa.Array:
    """Each itemset's items, with spaces between."""
    sets = result._values[side]
    items = _texts(_tokens(result._item_names)).take(arrow_numbers(sets[sets != PAD]))
    lists = pa.LargeListArray.from_arrays(arrow_numbers(starts_of(lengths_of(sets))), items)
    return pc.binary_join(lists, _texts([" "])[0])


def _joined(*parts: pa.Array | str) -> Iterator[str]:
    """All the lines that these columns and marks make, as one text, if there are any."""
    cells = (_texts([own])[0] if isinstance(own, str) else own for own in (*parts, "\n", ""))
    if len(lines := pc.binary_join_element_wise(*cells)):
        yield str(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py() - 1], "utf-8")


def _measures(rules: "Patterns[Any]", *names: str) -> Iterator[tuple[list[float], list[str]]]:
    """These measures of each rule, and the columns that reverse it."""
    values = np.column_stack([rules._values[name] for name in names]).tolist()
    return zip(values, rules._values.get("reversed_by", repeat([])), strict=False)


def _xml(text: str) -> str:
    from xml.sax.saxutils import quoteattr  # It imports urllib, which is slow.

    return quoteattr(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text))


def _pmml(result: "Patterns[Any]") -> Iterator[str]:
    """A PMML 4.4 association model over transactions whose items are named as everywhere else."""
    sides = [own for own in result._values.values() if own.ndim == 2]
    sets, supports, ids = stack(sides), result._shares()[:, -len(sides) :].T.ravel(), []
    if result.kind == "rules":
        first, places = unique_sets(sets)
        sets, supports, ids = sets[first], supports[first], (places + 1).reshape(2, -1).T.tolist()
    items, names = np.unique(sets[sets != PAD]).tolist(), result._item_names
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">'
    yield f"  <Header description={_xml(result._heading())}>"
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
        f'algorithmName={_xml(result._facts.method)} numberOfTransactions="{result.rows}" '
        f'minimumSupport="{min(result.min_support, 1.0)}" '
        f'minimumConfidence="{getattr(result, "_min_confidence", 0)}" '
        f'numberOfItems="{len(items)}" numberOfItemsets="{len(sets)}" numberOfRules="{len(ids)}">'
    )
    yield "    <MiningSchema>"
    yield '      <MiningField name="transaction" usageType="group"/>'
    yield '      <MiningField name="item" usageType="active"/>'
    yield "    </MiningSchema>"
    for item in items:
        yield f'    <Item id="{item + 1}" value={_xml(names[item])}/>'
    references = names_in(sets, [f'<ItemRef itemRef="{n + 1}"/>' for n in range(len(names))])
    for number, (held, support) in enumerate(zip(references, supports.tolist(), strict=True), 1):
        yield (
            f'    <Itemset id="{number}" support="{support}" numberOfItems="{len(held)}">'
            f"{''.join(held)}</Itemset>"
        )
    keys = [key for key in ("support", "confidence", "lift", "leverage") if key in result._values]
    for (left, right), (values, against) in zip(ids, _measures(result, *keys), strict=False):
        measures = " ".join(map('{}="{}"'.format, keys, values))
        marks = "".join(f'<Extension name="reversed_by" value={_xml(own)}/>' for own in against)
        end = f">{marks}</AssociationRule>" if marks else "/>"
        yield f'    <AssociationRule antecedent="{left}" consequent="{right}" {measures}{end}'
    yield "  </AssociationModel>"
    yield "</PMML>"
