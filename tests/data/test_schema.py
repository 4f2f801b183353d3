import json
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from veilmine.data.schema import document as schema
from veilmine.data.schema.document import Field, Schema, read_schema
from veilmine.errors import InputError

DOCUMENT = {
    "fields": [
        {"name": "Age", "type": "integer", "constraints": {"minimum": 0, "maximum": "99"}},
        {"name": "grade", "title": "Grade", "constraints": {"enum": ["a", 1, True, "a"]}},
        {"name": "day", "type": "date", "constraints": {"minimum": "2024-01-01"}},
    ],
    "missingValues": ["", "?"],
}
EXPECTED = Schema(
    (
        Field("Age", "integer", minimum=0, maximum=99),
        Field("grade", enum=("a", "1", "true")),
        Field("day", "date", minimum=1_704_067_200),
    ),
    ("", "?"),
)


def test_a_schema_is_read_from_a_file_or_a_dict(tmp_path):
    path = tmp_path / "s.json"
    path.write_text("\ufeff" + json.dumps(DOCUMENT), encoding="utf-8")
    assert read_schema(path) == read_schema(DOCUMENT) == EXPECTED
    assert read_schema(EXPECTED.to_document()) == EXPECTED
    assert EXPECTED.field("age ").numeric
    assert EXPECTED.field("height") is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([], "list of fields"),
        ([{}], 'field 1 needs a "name"'),
        ([{"name": "a"}, {"name": "a"}], "two fields"),
        ([{"name": "a", "type": "float"}], "the type of field 'a'"),
        ([{"name": "a", "constraints": {"enum": []}}], "is empty"),
        ([{"name": "a", "constraints": {"enum": "xy"}}], "must be a list"),
        ([{"name": "a", "constraints": {"minimum": 2, "maximum": 1}}], "above its maximum"),
        ([{"name": "a", "constraints": {"maximum": 10**400}}], "finite number"),
    ],
)
def test_a_bad_schema_names_its_fault(fields, message):
    with pytest.raises(InputError, match=message):
        read_schema({"fields": fields})


def test_files_past_the_limits_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "s.json"
    with pytest.raises(InputError, match="No such file"):
        read_schema(path)
    path.write_text("[" * 100_000)
    with pytest.raises(InputError, match="not JSON"):
        read_schema(path)
    monkeypatch.setattr(schema, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="is over"):
        read_schema(path)


def assert_sound_or_refused(source):
    try:
        found = read_schema(source)
    except InputError as error:
        assert "cannot be used" in str(error)
    else:
        assert read_schema(found.to_document()) == found


@given(st.integers(0, 300), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_sound_or_refused(tmp_path, start, length, noise):
    content = json.dumps(DOCUMENT).encode()
    (tmp_path / "s.json").write_bytes(content[:start] + noise + content[start + length :])
    assert_sound_or_refused(tmp_path / "s.json")


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("value"), inner),
    max_leaves=3,
)


@given(st.sampled_from(["name", "type", "constraints", "enum", "minimum", "maximum"]), anything)
def test_a_value_of_any_type_is_sound_or_refused(key, value):
    field = {"name": "a", "type": "number", "constraints": {key: value}, key: value}
    assert_sound_or_refused({"fields": [field]})


def test_any_mapping_and_keys_of_no_use_are_accepted():
    limits = MappingProxyType({"minimum": np.int64(1), "maximum": np.float64(2.5), 7: None})
    field = MappingProxyType({"name": np.str_("a"), "constraints": limits, 7: object()})
    found = read_schema({"schema": {"fields": (field,), 7: None}})
    assert found == Schema((Field("a", "number", None, 1, 2.5),))


def test_the_bounds_of_a_duration_are_no_constraint_when_written():
    field = {"name": "a", "type": "duration", "constraints": {"maximum": "PT1H30M"}}
    found = read_schema({"fields": [field]})
    assert "constraints" not in found.to_document()["fields"][0]
    assert read_schema(found.to_document()).fields[0].maximum == 5400


def test_a_schema_selects_columns_unless_it_is_partial():
    data = {"a": ["x"] * 50, "b": ["y"] * 50}
    listed = {"fields": [{"name": "a"}]}
    assert vm.learn(data, schema=listed).columns == ("a",)
    assert vm.learn(data, schema=listed, drop="b").columns == ("a",)
    assert vm.learn(data, schema=listed | {"fieldsMatch": "partial"}).columns == ("a", "b")


def test_bounds_are_read_with_the_marks_of_their_field():
    limits = {"minimum": "0,5", "maximum": "50.000"}
    field = {"name": "a", "groupChar": ".", "decimalChar": ",", "constraints": limits}
    (found,) = read_schema({"fields": [field]}).fields
    assert (found.minimum, found.maximum) == (0.5, 50_000)


@pytest.mark.parametrize(
    ("keys", "given", "written"),
    [
        ({"type": "datetime"}, "2021-03-01", "2021-03-01T00:00:00"),
        ({"type": "time"}, "08:30", "08:30:00"),
        ({"type": "yearmonth"}, "2021-03", "2021-03"),
        ({"type": "date", "format": "%d/%m/%Y"}, "2021-03-01", "01/03/2021"),
    ],
)
def test_bounds_are_written_as_the_standard_asks(keys, given, written):
    found = read_schema({"fields": [{"name": "a", "constraints": {"minimum": given}, **keys}]})
    assert found.to_document()["fields"][0]["constraints"] == {"minimum": written}
    assert read_schema(found.to_document()) == found
