"""Frictionless Table Schemas: the public categories and bounds of a table's columns."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from veilmine.data.schema.spelling import PLAIN, Spelling, with_joined_accents
from veilmine.errors import InputError, as_written
from veilmine.guarantee.privacy import Privacy
from veilmine.io.names import find_name
from veilmine.io.options import SchemaSource, cut_points
from veilmine.io.times.scales import DAY_SECONDS, KINDS, Scale

MAX_BYTES = 1 << 24
MAX_FIELDS = 100_000
MAX_VALUES = 1_000_000

_DRAFT = "Read from the rows. Check that every value and bound is public, then remove this entry."
_NUMERIC_TYPES = ("integer", "number", "year")
_BOUNDS = ("minimum", "maximum")
_AS_CUTS = ("yearmonth", "duration")
_Type = Literal[
    "string", "boolean", "any", "integer", "number", "year", "date", "time", "datetime",
    "yearmonth", "duration", "object", "array", "list", "geopoint", "geojson",
]  # fmt: skip
_PROBLEMS = {
    "fields": 'it needs a list of fields, as in {{"fields": [{{"name": "age"}}]}}.',
    "name": 'field {place} needs a "name".',
    "constraints": 'the "constraints" of {where} must be an object.',
    "bounds": 'the "bounds" of {where} must be an object.',
    "guarantee": 'its "guarantee" must be an object.',
    "type": "the type of {where} must be one of string, boolean, any, integer, number, year, or "
    "the like.",
    "decimalChar": "the decimalChar of {where} must be text.",
    "groupChar": "the groupChar of {where} must be text.",
    "decimals": "the decimals of {where} must be a whole number from 0 to 15.",
    "bareNumber": "the bareNumber of {where} must be true or false.",
    "format": "the format of {where} must be text.",
}
_Checked = TypeVar("_Checked", bound=msgspec.Struct)


class _Document(msgspec.Struct, rename="camel"):
    fields: Annotated[list[Any], msgspec.Meta(min_length=1)]
    missing_values: Any = ("",)
    draft: Any = False
    fields_match: Any = None
    guarantee: dict[str, Any] | None = None


class _Entry(msgspec.Struct, rename="camel"):
    name: Annotated[str, msgspec.Meta(pattern=r"\S")]
    constraints: dict[Any, Any] = {}
    type: _Type | msgspec.UnsetType = msgspec.UNSET
    categories: Any = None
    bounds: dict[Any, Any] = {}
    cuts: Any = None
    apart: Any = None
    suggested: Any = False
    text_values: Any = ()
    decimals: Annotated[int, msgspec.Meta(ge=0, le=15)] | None = None
    missing_values: Any = None
    true_values: Any = PLAIN.true_values
    false_values: Any = PLAIN.false_values
    decimal_char: str | None = None
    group_char: str | None = None
    bare_number: bool = True
    format: str | None = None
    delimiter: Any = None
    item_type: Any = None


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
    decimals: int | None = None
    """The digits after the point that sampled numbers get."""
    spelling: Spelling = PLAIN
    labels: tuple[tuple[str, str], ...] = ()
    """Each value that has a label, and the label, which stands for it in `enum`."""

    @property
    def scale(self) -> Scale | None:
        """For dates, times of day and durations, whose bounds and cuts are held in seconds."""
        parts = "".join(re.findall("%([dmyY])", self.spelling.format or "")).lower()
        return Scale.of(self.type, "dmy" if parts == "dmy" else "mdy" if parts == "mdy" else None)

    @property
    def truths(self) -> tuple[str, str]:
        """The labels of true and false: as `enum` spells them, or else as JSON does."""
        listed, spelling = self.enum or (), self.spelling
        true = next((value for value in listed if value in spelling.true_values), "true")
        return true, next((value for value in listed if value in spelling.false_values), "false")

    def written(self, number: float) -> float | str:
        """A cut as a schema has it."""
        if (scale := self.scale) is None:
            return number if number % 1 else int(number)
        return scale.text(number)

    def bound(self, number: float) -> float | str:
        """A bound as the standard has it: in the field's format, or else in full ISO form."""
        if self.scale is None or (self.type in _AS_CUTS and not self.spelling.format):
            return self.written(number)
        last = min(number, DAY_SECONDS - 1) if self.type == "time" else number
        when = datetime.fromisoformat("1970-01-01") + timedelta(seconds=last)
        part = when.date() if self.type == "date" else when.time() if self.type == "time" else when
        return when.strftime(self.spelling.format) if self.spelling.format else part.isoformat()

    @property
    def numeric(self) -> bool:
        return self.type in (*_NUMERIC_TYPES, *KINDS)


@dataclass(frozen=True)
class Schema:
    """A validated Table Schema."""

    fields: tuple[Field, ...]
    missing_values: tuple[str, ...] = ("",)
    draft: bool = False
    """Read from rows, and not reviewed yet."""
    partial: bool = False
    """Whether columns that it omits are read too."""
    privacy: Privacy | None = None
    """That of the private run which found it."""

    def field(self, name: str) -> Field | None:
        """The field of that name, in any letter case."""
        by_name = {field.name: field for field in self.fields}
        found = find_name(name, list(by_name))
        return None if found is None else by_name[found]

    def missing_of(self, field: Field) -> tuple[str, ...]:
        """The texts that mark a missing value in that field."""
        own = field.spelling.missing_values
        return self.missing_values if own is None else own

    @property
    def shared_missing(self) -> tuple[str, ...]:
        """The schema's missing values that no field's own list leaves out."""
        lists = {self.missing_of(field) for field in self.fields}
        return tuple(token for token in self.missing_values if all(token in own for own in lists))

    def to_document(self) -> dict[str, Any]:
        """The JSON form, which `read_schema` turns back into an equal schema."""
        fields = []
        for field in self.fields:
            ends = {"minimum": field.minimum, "maximum": field.maximum}
            limits = {key: field.bound(at) for key, at in ends.items() if at is not None}
            values = {label: value for value, label in field.labels}
            enum = {"enum": [values.get(each, each) for each in field.enum]} if field.enum else {}
            own_key = field.type == "duration"  # `frictionless` refuses such a constraint.
            optional = {
                "constraints": enum if own_key else enum | limits,
                "bounds": own_key and limits,
                "cuts": list(map(field.written, field.cuts)),
                "apart": list(map(field.written, field.apart)),
                "suggested": field.suggested,
                "textValues": list(field.text_values),
                "decimals": field.decimals,
                "categories": [{"value": value, "label": label} for value, label in field.labels],
            }
            given = {key: value for key, value in optional.items() if value}
            given |= json.loads(msgspec.json.encode(field.spelling))
            fields.append({"name": field.name, "type": field.type, **given})
        document: dict[str, Any] = {"fields": fields, "missingValues": list(self.missing_values)}
        if self.privacy is not None:
            document["guarantee"] = self.privacy.to_dict()
        if self.partial:
            document["fieldsMatch"] = "partial"
        return {"draft": _DRAFT, **document} if self.draft else document


def read_schema(source: SchemaSource | Schema | None) -> Schema:
    """A validated schema from a JSON file or its content. None is one that states nothing."""
    if source is None or isinstance(source, Schema):
        return source or Schema((), partial=True)
    name = "The schema" if isinstance(source, Mapping) else f"The schema {source}"
    try:
        return _parse_schema(source if isinstance(source, Mapping) else _load_json(Path(source)))
    except InputError as error:
        raise InputError(f"{name} cannot be used: {as_written(error)}") from None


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
    partial = document.fields_match == "partial"
    try:
        privacy = Privacy.of(document.guarantee)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return Schema(tuple(fields.values()), missing, bool(document.draft), partial, privacy)


def _parse_field(entry: _Entry) -> Field:
    name, where = entry.name, f"field {entry.name!r:.60}"
    constraints = entry.bounds | entry.constraints
    cuts, apart = (
        () if given in (None, []) else cut_points(given, f'"{key}" of {where}')
        for key, given in (("cuts", entry.cuts), ("apart", entry.apart))
    )
    bounded = constraints.keys() & {*_BOUNDS}
    if entry.delimiter is not None or entry.item_type is not None:
        raise InputError(
            f"{where} has a delimiter or an itemType, but a cell is read as one value, not a list. "
            "Remove those keys, or read the lists with `--baskets`."
        )
    listed = constraints.get("enum", entry.categories)
    kind = entry.type or ("number" if bounded or cuts else "any" if listed is None else "string")
    enum = None if listed is None else _parse_values(listed, f"the enum of {where}")
    if enum == ():
        raise InputError(f"the enum of {where} is empty. List its values, or remove it.")
    if not entry.type and listed and all(isinstance(value, bool) for value in listed):
        kind = "boolean"
    field = Field(name.strip(), kind, enum, cuts=cuts, spelling=_parse_spelling(entry, kind, where))
    if kind == "boolean":
        return replace(field, enum=enum or field.truths)
    if enum and not cuts and (labels := _parse_labels(entry.categories, enum, where)):
        named = dict(labels)
        field = replace(field, enum=tuple(named.get(each, each) for each in enum), labels=labels)
    if not field.numeric:
        return field
    minimum, maximum = (
        _parse_bound(constraints.get(key), field, f"the {key} of {where}") for key in _BOUNDS
    )
    if minimum is not None and maximum is not None and minimum > maximum:
        raise InputError(f"the minimum of {where} is above its maximum. Swap them.")
    if apart and None in (minimum, maximum):
        raise InputError(f'"apart" of {where} needs a minimum and a maximum. Add them.')
    texts = _parse_values(entry.text_values, f"the textValues of {where}")
    bounds = replace(field, minimum=minimum, maximum=maximum, apart=apart, decimals=entry.decimals)
    return replace(bounds, suggested=bool(entry.suggested), text_values=texts)


def _parse_spelling(entry: _Entry, kind: str, where: str) -> Spelling:
    """The keys that apply to a field of this type."""
    own: dict[str, Any] = {}
    if entry.missing_values is not None:
        own["missing_values"] = _parse_values(entry.missing_values, f"the missingValues of {where}")
    if kind == "boolean":
        own["true_values"] = _parse_values(entry.true_values, f"the trueValues of {where}")
        own["false_values"] = _parse_values(entry.false_values, f"the falseValues of {where}")
    if kind in _NUMERIC_TYPES:
        own |= {key: getattr(entry, key) for key in ("decimal_char", "group_char", "bare_number")}
    if kind in KINDS and entry.format not in (None, "default", "any"):
        if kind == "duration":
            raise InputError(f"{where} is a duration, which takes no format. Remove it.")
        own["format"] = str(entry.format).removeprefix("fmt:")
    return Spelling(**own).checked(where)


def _parse_labels(listed: Any, enum: tuple[str, ...], where: str) -> tuple[tuple[str, str], ...]:
    what = f"the categories of {where}"
    labels = {
        _parse_values([each], what)[0]: _parse_values([each["label"]], what)[0]
        for each in (listed if isinstance(listed, list | tuple) else ())
        if isinstance(each, Mapping) and each.get("label")
    }
    if len({labels.get(value, value) for value in enum}) < len(enum):
        raise InputError(f"two of {what} have the same label. Give each its own.")
    return tuple(labels.items())


def _parse_bound(value: Any, field: Field, what: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, str) and field.spelling.has_marks:
        value = field.spelling.number_reader()(value) or value
    if scale := field.scale:
        if math.isfinite(number := scale.number(field.spelling.date_text(str(value), scale))):
            return scale.floor(number)
        raise InputError(f"{what} must be written like {scale.example}.")
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    raise InputError(f"{what} must be a finite number.")


def _parse_values(listed: object, what: str) -> tuple[str, ...]:
    if not isinstance(listed, list | tuple) or len(listed) > MAX_VALUES:
        raise InputError(f"{what} must be a list of at most {MAX_VALUES} values.")
    # Version 2 of the standard lets a value carry a label.
    values = [each.get("value") if isinstance(each, Mapping) else each for each in listed]
    if not all(isinstance(value, str | int | float) for value in values):
        raise InputError(f"{what} may hold only text, numbers, true and false.")
    texts = (
        with_joined_accents(value.strip()) if isinstance(value, str) else json.dumps(value)
        for value in values
    )
    return tuple(dict.fromkeys(texts))
