"""The SQL that reads `--table` or `--query`."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from veilmine.errors import InputError
from veilmine.io.names import find_name, listing, match_name
from veilmine.io.options import ReadOptions


class Listed(NamedTuple):
    """A table or view in the catalogue. A `visible` one is found without its schema's name."""

    schema: str
    name: str
    visible: bool


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def relation(options: ReadOptions, catalogue: Callable[[], Iterable[Listed]]) -> str:
    """The SQL that follows FROM: a quoted table, or a query in brackets.

    A table is looked up in the catalogue, so the name as typed never becomes SQL. A query stands
    in brackets, where nothing but one statement that returns rows is valid.
    """
    if options.query is not None:
        return "(\n" + options.query.rstrip("; \t\r\n") + "\n)"
    tables = list(catalogue())
    usual = {each.name if each.visible else f"{each.schema}.{each.name}": each for each in tables}
    if not usual:
        raise InputError("The database has no tables. Check the address.")
    if options.table is None:
        raise InputError(
            "Say what to read with `--table NAME` or `--query SQL`. There are: "
            f"{listing([*usual])}."
        )
    spelled = {spelling: each for each in tables for spelling in _spellings(each)} | usual
    found = find_name(options.table, [*spelled])
    table = spelled[found or match_name(options.table, [*usual], option="`--table`", what="table")]
    return f"{quoted(table.schema)}.{quoted(table.name)}"


def _spellings(table: Listed) -> list[str]:
    schemas, names = ([part, quoted(part)] for part in (table.schema, table.name))
    return [*map(".".join, product(schemas, names)), *(names if table.visible else ())]
