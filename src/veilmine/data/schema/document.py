"""Frictionless Table Schemas: the public categories and bounds of a table's columns."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from veilmine.errors import InputError
from veilmine.io.names import find_name
from veilmine.io.options import SchemaSource, cut_points

MAX_BYTES = 1 << 24
MAX_FIELDS = 100_000
MAX_VALUES = 1_000_000

_DRAFT = "Read from the rows. Check that every value and bound is public, then remove this entry."
_NUMERIC_TYPES = ("integer", "number", "year")
_Type = Literal[
    "string", "boolean", "any", "integer", "number", "year", "date", "time", "datetime",
    "yearmonth", "duration", "object", "array", "list", "geopoint", "geojson",
]  # fmt: skip
_PROBLEMS = {
    "fields": 'it needs a list of fields, as in {{"fields": [{{"name": "age"}}]}}.',
    "name": 'field {place} needs a "name".',
    "constraints": 'the "constraints" of {where} must be an object.',
    "type": "the type of {where} must be one of string, boolean, any, integer, number, year, or "
    "the like.",
}
_Checked = TypeVar("_Checked", bound=msgspec.Struct)


class _Document(msgspec.Struct, rename="camel"):
    fields: Annotated[list[Any], msgspec.Meta(min_length=1)]
    missing_values: Any = ("",)
    draft: Any = False


class _Entry(msgspec.Struct, rename="camel"):
    name: Annotated[str, msgspec.Meta(pattern=r"\S")]
    constraints: dict[Any, Any] = {}
    type: _Type | msgspec.UnsetType = msgspec.UNSET
    categories: Any = None
    cuts: Any = None
    apart: Any = None
    suggested: Any = False
    text_values: Any = ()


@dataclass(frozen=True)
class Field:
    """One column of a schema: its type, and its allowed values or bounds."""

    name: str
    type: str = "string"
    enum: tuple[str, ...] | None = None
    """The allowed values as text, each once; a JSON true is "true"."""
    minimum: float | None = None
    maximum: float | None = None
    cuts: tuple[float, ...] = ()
    """The numbers at which a bin begins."""
    apart: tuple[float, ...] = ()
    """The numbers that get a bin of their own."""
    suggested: bool = False
    """Whether `--bins auto` may replace the cuts."""
    text_values: tuple[str, ...] = ()
    """Values beside the numbers, such as "N" for not applicable."""

    @property
    def numeric(self) -> bool:
        return self.type in _NUMERIC_TYPES


@dataclass(frozen=True)
class Schema:
    """A validated Table Schema."""

    fields: tuple[Field, ...]
    missing_values: tuple[str, ...] = ("",)
    draft: bool = False
    """Read from rows, and not reviewed yet."""

    def field(self, name: str) -> Field | None:
        """The field of that name, in any letter case."""
        by_name = {field.name: field for field in self.fields}
        found = find_name(name, list(by_name))
        return None if found is None else by_name[found]

    def to_document(self) -> dict[str, Any]:
        """The JSON form, which `read_schema` turns back into an equal schema."""
        fields = []
        for field in self.fields:
            bounds = {"minimum": field.minimum, "maximum": field.maximum}
            limits = {key: at if at is None else _plain(at) for key, at in bounds.items()}
            constraints = {"enum": field.enum and list(field.enum), **limits}
            optional = {
                "constraints": {key: at for key, at in constraints.items() if at is not None},
                "cuts": list(map(_plain, field.cuts)),
                "apart": list(map(_plain, field.apart)),
                "suggested": field.suggested,
                "textValues": list(field.text_values),
            }
            given = {key: value for key, value in optional.items() if value}
            fields.append({"name": field.name, "type": field.type, **given})
        document = {"fields": fields, "missingValues": list(self.missing_values)}
        return {"draft": _DRAFT, **document} if self.draft else document


def _plain(number: float) -> float:
    return number if number % 1 else int(number)


def read_schema(source: SchemaSource | Schema) -> Schema:
    """A validated schema from a JSON file or its content. Keys of no use here are ignored."""
    if isinstance(source, Schema):
        return source
    name = "The schema" if isinstance(source, Mapping) else f"The schema {source}"
    try:
        return _parse_schema(source if isinstance(source, Mapping) else _load_json(Path(source)))
    except InputError as error:
        raise InputError(f"{name} cannot be used: {error}") from None


def _load_json(path: Path) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES >> 20} MB. List fewer values.")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"it is not JSON ({str(error)[:100]}). 'veilmine schema' writes one to start from."
        ) from None


def _check(given: Any, shape: type[_Checked], place: int = 0) -> _Checked:
    """`given` as a `shape`, or an error that explains the key which msgspec found at fault."""
    pairs = given.items() if isinstance(given, Mapping) else ()
    known = {key: value for key, value in pairs if isinstance(key, str)}
    try:
        return msgspec.convert(known, shape)
    except msgspec.ValidationError as error:
        key = re.findall(r"`(?:\$\.)?(\w+)", str(error))[-1]
        where = f"field {known.get('name')!r:.60}"
        raise InputError(_PROBLEMS[key].format(place=place, where=where)) from None


def _parse_schema(given: object) -> Schema:
    if isinstance(given, Mapping) and "fields" not in given:
        given = given.get("schema")  # A Data Resource wraps its schema.
    document = _check(given, _Document)
    if len(document.fields) > MAX_FIELDS:
        raise InputError(f"it has over {MAX_FIELDS} fields.")
    fields: dict[str, Field] = {}
    for place, entry in enumerate(document.fields, 1):
        field = _parse_field(_check(entry, _Entry, place))
        if fields.setdefault(field.name, field) is not field:
            raise InputError(f"two fields are named {field.name!r:.60}. Remove one.")
    missing = _parse_values(document.missing_values, "missingValues")
    return Schema(tuple(fields.values()), missing, bool(document.draft))


def _parse_field(entry: _Entry) -> Field:
    name, constraints, where = entry.name, entry.constraints, f"field {entry.name!r:.60}"
    cuts, apart = (
        () if given in (None, []) else cut_points(given, f'"{key}" of {where}')
        for key, given in (("cuts", entry.cuts), ("apart", entry.apart))
    )
    bounded = constraints.keys() & {"minimum", "maximum"}
    kind = entry.type or ("number" if bounded or cuts else "string")
    listed = constraints.get("enum", entry.categories)
    enum = None if listed is None else _parse_values(listed, f"the enum of {where}")
    if enum == ():
        raise InputError(f"the enum of {where} is empty. List its values, or remove it.")
    if kind not in _NUMERIC_TYPES:
        return Field(name.strip(), kind, enum, cuts=cuts)
    minimum, maximum = (
        _parse_bound(constraints.get(key), f"the {key} of {where}")
        for key in ("minimum", "maximum")
    )
    if minimum is not None and maximum is not None and minimum > maximum:
        raise InputError(f"the minimum of {where} is above its maximum. Swap them.")
    if apart and None in (minimum, maximum):
        raise InputError(f'"apart" of {where} needs a minimum and a maximum. Add them.')
    texts = _parse_values(entry.text_values, f"the textValues of {where}")
    return Field(
        name.strip(), kind, enum, minimum, maximum, cuts, apart, bool(entry.suggested), texts
    )


def _parse_values(listed: object, what: str) -> tuple[str, ...]:
    if not isinstance(listed, list | tuple) or len(listed) > MAX_VALUES:
        raise InputError(f"{what} must be a list of at most {MAX_VALUES} values.")
    # Version 2 of the standard lets a value carry a label.
    values = [each.get("value") if isinstance(each, Mapping) else each for each in listed]
    if not all(isinstance(value, str | int | float) for value in values):
        raise InputError(f"{what} may hold only text, numbers, true and false.")
    texts = (value.strip() if isinstance(value, str) else json.dumps(value) for value in values)
    return tuple(dict.fromkeys(texts))


def _parse_bound(value: Any, what: str) -> float | None:
    if value is None:
        return None
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number.")
    return number
