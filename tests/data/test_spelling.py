from decimal import Decimal

import pyarrow as pa
import pytest

import veilmine as vm
from tests.data.test_times import counts
from tests.io.private import coded_rows
from veilmine.data.loading import encode_weighted
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain, with_missing
from veilmine.io.options import ReadOptions

AMOUNT = {"type": "number", "constraints": {"minimum": 0, "maximum": 5000}, "cuts": [2, 1000]}
LOW, MIDDLE, HIGH = "[-inf,2)", "[2,1000)", "[1000,inf)"
FRUIT = [{"value": 0, "label": "apple"}, {"value": 1, "label": "pear"}, {"value": 2}]
CASES = [
    ({"type": "boolean"}, ["True", "TRUE", "1", "0", "y"], {"true": 3, "false": 1, "(other)": 1}),
    ({"constraints": {"enum": [True, False]}}, [True, True, False], {"true": 2, "false": 1}),
    (
        {"type": "boolean", "trueValues": ["1"], "falseValues": ["2"]},
        [1, 2, 2, 0],
        {"true": 1, "false": 2, "(other)": 1},
    ),
    ({**AMOUNT, "missingValues": ["-99"]}, [-99, 1, 5], {"": 1, LOW: 1, MIDDLE: 1}),
    ({"categories": ["NA"], "missingValues": ["-"]}, ["NA", "-"], {"": 1, "NA": 1}),
    ({"categories": ["a"]}, ["NA", "a"], {"": 1, "a": 1}),
    ({**AMOUNT, "groupChar": ","}, ["1,234", "1.234"], {LOW: 1, HIGH: 1}),
    ({**AMOUNT, "decimalChar": ",", "groupChar": "."}, ["1.234", "1,5"], {LOW: 1, HIGH: 1}),
    ({**AMOUNT, "bareNumber": False}, ["EUR 95", "70 kg", "EUR -5"], {LOW: 1, MIDDLE: 2}),
    ({"type": "integer", "categories": FRUIT}, [0, 1, 1, 2], {"apple": 1, "pear": 2, "2": 1}),
    ({"categories": ["cafe\u0301"]}, ["caf\xe9", "cafe\u0301"], {"caf\xe9": 2}),
    (
        {
            "type": "date",
            "format": "%d%m%Y",
            "constraints": {"minimum": "01012021", "maximum": "2021-12-31"},
            "cuts": ["2021-02-01"],
        },
        ["02012021", "01022021"],
        {"[-inf,2021-02-01)": 1, "[2021-02-01,inf)": 1},
    ),
]


@pytest.mark.parametrize("run", ["ordinary", "private", "private with a decimal comma"])
@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(("field", "cells", "expected"), CASES)
def test_a_fields_keys_say_what_its_cells_mean(field, cells, expected, in_file, run, tmp_path):
    fields = [{"name": "v", **field}, {"name": "x", "categories": ["a"]}]
    schema = read_schema({"fields": fields, "missingValues": ["", "NA"]})
    assert read_schema(schema.to_document()) == schema
    data = {"v": pa.array(cells), "x": ["a"] * len(cells)}
    if in_file:
        data = tmp_path / "t.csv"
        data.write_text("v;x\n" + "".join(f"{cell};a\n" for cell in cells), "utf-8")
    options = ReadOptions(schema=schema.to_document(), decimal="," if "comma" in run else None)
    if run == "ordinary":
        domain, rows, _ = encode_weighted(data, options)
    else:
        domain = public_domain(schema, options)
        rows = coded_rows(data, with_missing(options), domain, None, 1)
    found = zip(["", *domain.columns[0].labels], rows.totals().tolist(), strict=False)
    assert {label: count for label, count in found if count} == expected


@pytest.mark.parametrize(
    ("field", "key"),
    [
        ({"type": "list", "delimiter": ";"}, "delimiter"),
        ({"type": "date", "format": "DD/MM/YYYY"}, "format"),
        ({"type": "number", "groupChar": "."}, "groupChar"),
        ({"type": "number", "bareNumber": "no"}, "bareNumber"),
        ({"type": "boolean", "trueValues": ["0"]}, "trueValues"),
        ({"type": "date", "constraints": {"minimum": 3}}, "minimum"),
        ({"categories": [{"value": "a", "label": "b"}, "b"]}, "label"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused_by_name(field, key):
    with pytest.raises(vm.InputError, match=key):
        read_schema({"fields": [{"name": "v", **field}]})


def test_one_number_is_one_item_whatever_its_type():
    parts = [
        pa.array([0, 1, 10**10]),
        pa.array([-0.0, 1.0, 1e10, 0.1]),
        pa.array([0, 1, 1e10, 0.1], pa.float32()),
        pa.array(map(Decimal, ["0", "1", "1e10", "0.1"]), pa.decimal128(20, 8)),
    ]
    found = counts([pa.table({"n": part}) for part in parts])
    assert found == {"0": 4, "0.1": 3, "1": 4, "10000000000": 4}
    assert set(counts({"n": ["007", "7", "1.0"]})) == {"007", "7", "1.0"}


def test_a_saved_model_reads_further_rows_as_its_schema_said(tmp_path):
    fields = [{"name": "v", "type": "boolean", "trueValues": ["Y"], "missingValues": ["-9"]}]
    vm.learn({"v": ["Y", "0"] * 100}, schema={"fields": fields}).save(tmp_path / "m.vmine")
    model = vm.load(tmp_path / "m.vmine")
    model.learn_many({"v": ["Y", "-9"] * 100})
    assert model.probability("v=true") == pytest.approx(0.5, abs=0.01)
    assert model.probability("v=") == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    "field",
    [
        {"categories": ["120.0", "120.00", "V7"]},
        {"categories": [{"value": "120.0", "label": "high"}, "V7"]},
        {**AMOUNT, "textValues": ["120.0", "V7"]},
    ],
)
def test_a_number_has_one_code_whether_or_not_a_text_row_makes_its_column_text(field):
    schema = {"fields": [{"name": "v", **field}]}
    typed = counts({"v": pa.array([120.0] * 4)}, schema=schema)
    assert counts({"v": ["120.0"] * 4 + ["V7"]}, schema=schema) == typed | {"V7": 1}
    assert typed["(other)"] == 0
