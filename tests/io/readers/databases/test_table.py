"""What holds for every kind of database."""

import json
from pathlib import Path

import numpy as np
import pytest

import veilmine as vm
from tests.io.private import private_baskets
from tests.io.readers.databases.cells import cells, itemsets, private_cells
from tests.postgres import PASSWORD
from tests.series.private import read_private
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions

LINES = "SELECT 1 AS id, 'tea' AS item UNION ALL VALUES (1, 'jam'), (2, 'tea'), (3, 'rye')"


def test_a_table_and_a_query_give_the_itemsets_of_the_csv(address, examples):
    expected = itemsets(examples / "patients.csv")
    assert itemsets(address, table="Patients") == expected
    assert itemsets(address, query="SELECT * FROM patients -- all of them") == expected


def test_a_private_run_reads_the_cells_of_the_csv(address, examples):
    names = ["diagnosis", "age"]
    expected = private_cells(examples / "patients.csv", names)
    assert private_cells(address, names, table="patients") == expected


@pytest.mark.parametrize("read", [read_series, read_private])
def test_series_are_those_of_the_csv(address, examples, read):
    roles = {"series_id": "meter", "value": "kwh"}
    found = read(address, SeriesOptions.of(table="meter", **roles), by_clock=True)
    expected = read(examples / "meter.csv", SeriesOptions.of(**roles), by_clock=True)
    assert [each.name for each in found] == [each.name for each in expected] != []
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours.values[:], theirs.values[:])


@pytest.mark.parametrize(
    "reading",
    [
        {"query": LINES, "basket_id": "id", "item": "item"},
        {
            "query": "SELECT true AS tea, 1 AS jam, 0 AS rye "
            "UNION ALL VALUES (true, 0, 0), (false, 0, 1)",
            "baskets": True,
        },
    ],
)
def test_long_and_one_hot_baskets(address, reading):
    assert itemsets(address, **reading)[frozenset({"tea"})] == pytest.approx(2 / 3)
    private = private_baskets(address, ["tea", "jam", "rye"], **reading)
    assert private == [["jam", "tea"], ["rye"], ["tea"]]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM patients",
        "DELETE FROM patients RETURNING *",
        "SELECT 1; DROP TABLE patients",
        "WITH gone AS (DELETE FROM patients RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM patients",
    ],
)
def test_a_query_that_writes_fails(address, query):
    before = cells(address, table="patients")
    with pytest.raises(vm.InputError, match="one SELECT that only reads"):
        cells(address, query=query)
    assert cells(address, table="patients") == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--table patient", "Unknown table 'patient' in --table. Did you mean 'patients'?"),
        ("--table 'patients WHERE 1=1'", "Unknown table"),
        ("", "Say what to read with --table NAME or --query SQL. There are: "),
        ("--table a --query b", "not both"),
        ("--query 'SELECT nope FROM patients'", "nope"),
        ("--query 'SELECT * FROM patients WHERE age < 0'", "has no rows"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_output(address, veilmine, flags, message):
    (output := Path("out.csv")).write_text("earlier")
    printed = veilmine(f"itemsets {address} {flags} -o out.csv", code=2).err
    assert message in printed and printed.count("\n") == 1 and PASSWORD not in printed
    assert output.read_text() == "earlier"


def test_sites_refuse_a_database(address, veilmine):
    veilmine("site init north --name north --address 127.0.0.1:1")
    printed = veilmine(f"site share north patients {address} --table patients", code=2).err
    assert "cannot tell when the rows of a database have changed" in printed


@pytest.mark.slow
def test_workers_refuse_a_database(address, cluster_address):
    with pytest.raises(vm.InputError, match="workers read files"):
        vm.learn(address, table="patients", scheduler=cluster_address)


def test_no_output_holds_the_password(postgres, veilmine, examples):
    address = postgres.address()
    table, series = f"{address} --table patients", f"{address} --table meter --window 1d"
    private = "--epsilon 1"
    one = f"{address} --query \"SELECT time, kwh FROM meter WHERE meter = 'synthetic-a'\""
    lines = [
        f"learn {table} {private} --schema {examples}/patients.schema.json -o private.vmine",
        f"rules {table} --min-support 0.2 -o rules.json",
        f"confirm rules.json {table}",
        f"schema {table}",
        f"report {table} --min-support 0.2 -o report.html",
        f"motifs {series} --word 4 --series-id meter --epsilon 1 --center 0.5 --scale 0.3",
        f"shapes {one} --window 1d -o shapes.json",
    ]
    for line in lines:
        assert PASSWORD not in "".join(veilmine(line))
    assert json.loads(Path("shapes.json").read_text())["windows"] > 0
    assert not [path for path in Path().glob("*.*") if PASSWORD.encode() in path.read_bytes()]
