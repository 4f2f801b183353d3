"""Results in the formats of other mining tools: FIMI, SPMF and PMML."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np

from veilmine.errors import InputError
from veilmine.io.arrow import Ints
from veilmine.io.formats import TABLE_FORMATS, format_of
from veilmine.io.output.writing import json_text, open_output, write_table
from veilmine.itemsets.items import names_in
from veilmine.itemsets.results.patterns import Itemsets, Result, Rules
from veilmine.itemsets.sets import PAD

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What would end an item in the line formats, be taken for their markup, or drive a terminal.
_NOT_IN_TOKEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|^(?=[#%@]|==>$)")


def save(result: Result[Any], path: str | os.PathLike[str]) -> None:
    chosen = format_of(path)
    writers: dict[str, Callable[[BinaryIO], object]] = {
        **exporters(result),
        "json": lambda file: file.write(f"{json_text(result.to_dict())}\n".encode()),
    }
    if chosen in writers:
        with open_output(path) as file:
            writers[chosen](file)
    elif chosen in TABLE_FORMATS:
        write_table(result.to_arrow(), path)
    else:
        known = ", ".join(f".{name}" for name in (*TABLE_FORMATS, *exporters(result)))
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of {known}.")


def exporters(result: Result[Any]) -> dict[str, Callable[[BinaryIO], object]]:
    """For each format that suits the result, a function that writes it to an open file."""

    def writer(lines: Callable[[Any], Iterator[str]]) -> Callable[[BinaryIO], object]:
        return lambda file: file.writelines(f"{line}\n".encode() for line in lines(result))

    if isinstance(result, Rules):
        return {"spmf": writer(_spmf_rules), "pmml": writer(_pmml)}
    return {"fimi": writer(_fimi), "spmf": writer(_spmf_itemsets), "pmml": writer(_pmml)}


def _tokens(names: Sequence[str]) -> list[str]:
    tokens = [_NOT_IN_TOKEN.sub("_", name) for name in names]
    if len(set(tokens)) < len(tokens):
        raise InputError(
            "FIMI and SPMF write a space as _, and two items would then look alike. "
            "Write CSV, JSON, Parquet or PMML instead."
        )
    return tokens


def _in_rows(result: Result[Any], counts: Ints) -> list[int]:
    """These formats give a support as a number of rows."""
    return list(np.rint(counts / result._origin.total * result.rows).astype(np.int64).tolist())


def _lines(result: Itemsets | Rules) -> list[str]:
    return [
        " ".join(names) for names in names_in(result._sets, _tokens(result._origin.items.names))
    ]


def _fimi(result: Itemsets) -> Iterator[str]:
    return map("{} ({})".format, _lines(result), _in_rows(result, result._counts))


def _spmf_itemsets(result: Itemsets) -> Iterator[str]:
    return map("{} #SUP: {}".format, _lines(result), _in_rows(result, result._counts))


def _spmf_rules(result: Rules) -> Iterator[str]:
    lines, rows = _lines(result), _in_rows(result, result._counts)
    for (whole, left, right), (confidence, lift) in _measured(result, "confidence", "lift"):
        yield (
            f"{lines[left]} ==> {lines[right]} "
            f"#SUP: {rows[whole]} #CONF: {confidence} #LIFT: {lift}"
        )


def _measured(result: Rules, *names: str) -> Iterator[tuple[list[int], list[float]]]:
    measures = result._measures(slice(None))
    values = np.column_stack([measures[name] for name in names])
    return zip(result._rules.tolist(), values.tolist(), strict=True)


def _xml(text: str) -> str:
    return quoteattr(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text))


def _pmml(result: Itemsets | Rules) -> Iterator[str]:
    """A PMML 4.4 association model over transactions whose items are named as everywhere else."""
    origin = result._origin
    rules = result if isinstance(result, Rules) else None
    entries = np.arange(len(result)) if rules is None else np.unique(rules._rules[:, 1:])
    sets = result._sets[entries]
    items = np.unique(sets[sets != PAD]).tolist()
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">'
    yield f'  <Header description={_xml(result._heading())}><Application name="Veilmine"/></Header>'
    yield '  <DataDictionary numberOfFields="2">'
    yield '    <DataField name="transaction" optype="categorical" dataType="string"/>'
    yield '    <DataField name="item" optype="categorical" dataType="string"/>'
    yield "  </DataDictionary>"
    yield (
        f'  <AssociationModel functionName="associationRules" '
        f'algorithmName="{origin.request.method}" numberOfTransactions="{result.rows}" '
        f'minimumSupport="{min(result.min_support, 1.0)}" '
        f'minimumConfidence="{0 if rules is None else rules._least["confidence"]}" '
        f'numberOfItems="{len(items)}" numberOfItemsets="{len(sets)}" '
        f'numberOfRules="{0 if rules is None else len(rules)}">'
    )
    yield "    <MiningSchema>"
    yield '      <MiningField name="transaction" usageType="group"/>'
    yield '      <MiningField name="item" usageType="active"/>'
    yield "    </MiningSchema>"
    for item in items:
        yield f'    <Item id="{item + 1}" value={_xml(origin.items.names[item])}/>'
    references = names_in(
        sets, [f'<ItemRef itemRef="{n + 1}"/>' for n in range(len(origin.items.names))]
    )
    supports = (result._counts[entries] / origin.total).tolist()
    for entry, held, support in zip(entries.tolist(), references, supports, strict=True):
        yield (
            f'    <Itemset id="{entry + 1}" support="{support}" numberOfItems="{len(held)}">'
            f"{''.join(held)}</Itemset>"
        )
    names = ("support", "confidence", "lift", "leverage")
    for (_, left, right), values in () if rules is None else _measured(rules, *names):
        measures = " ".join(map('{}="{}"'.format, names, values))
        yield f'    <AssociationRule antecedent="{left + 1}" consequent="{right + 1}" {measures}/>'
    yield "  </AssociationModel>"
    yield "</PMML>"
