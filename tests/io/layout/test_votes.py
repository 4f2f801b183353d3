"""Votes: one unit moves the tallies by the layout's norm at most, and noisy ones settle it."""

import json
from collections import Counter
from datetime import date, timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import veilmine as vm
from tests.io.private import settled
from tests.privacy.dp.test_bounded_rows import (
    BASKETS,
    DICTS,
    FLAGS,
    ITEMS,
    PAIRS,
    ROWS,
    TEXT_BASKETS,
    TEXT_TABLES,
    delimited,
    frame_of,
    inserted,
    json_lines,
    lines,
    objects,
    places,
    seeded,
    written,
)
from veilmine.data.declared import declare
from veilmine.errors import InputError
from veilmine.io.layout.columns import Cell, kind_of
from veilmine.io.layout.held import held_reader
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.layout.votes import settle
from veilmine.io.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def declared(data, person=None, items=None, **options):
    if items:
        options["schema"] = {"fields": [{"name": "item", "constraints": {"enum": items}}]}
    return held_reader(declare(data, ReadOptions(**options), person))


def units_of(reader, layout):
    return Counter(
        str(sorted(row) if layout.baskets else row)
        for batch in reader.read(layout)
        for row in batch.rows.to_pylist()
    )


def assert_neighbours(before, after, rows=1):
    """The same layout is declared, one ballot is added, and no other unit is read differently."""
    assert before.layout == after.layout
    moved = after.votes() - before.votes()
    assert moved.min() >= 0
    assert np.linalg.norm(moved) <= before.layout.norm + 1e-9
    layout = settled(before)
    fewer, more = units_of(before, layout), units_of(after, layout)
    assert not fewer - more
    assert (more - fewer).total() <= rows


@pytest.mark.parametrize(
    "kind",
    [
        "commas",
        "one-hot",
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in TEXT_TABLES | TEXT_BASKETS
            if kind not in ("commas", "one-hot")
        ),
    ],
)
@given(place=places, line=json_lines)
@example(place=0, line=b'"never closed,1')
@example(place=0, line=b"tea,milk,bread")
@example(place=1, line=b"Total,1;1")
@example(place=0, line=b"@ITEM=1=3")
@example(place=0, line=b'{"')
@seeded
def test_a_line_more(tmp_path, kind, place, line):
    extension, head, units, options = (TEXT_TABLES | TEXT_BASKETS)[kind]
    own = {"columns": ["c1", "c2"]} if kind in TEXT_TABLES else {"baskets": True, "items": ITEMS}
    before, after = (
        declared(written(tmp_path / f"{len(each)}.{extension}", head, each), **own | options)
        for each in (units, inserted(units, place, line))
    )
    assert_neighbours(before, after)


@given(place=places, unit=objects)
@seeded
def test_an_object_more(place, unit):
    for units, build, options in (
        (DICTS, list, {"columns": ["c1", "c2"]}),
        (BASKETS, list, {"baskets": True}),
        (BASKETS, lambda rows: frame_of([[row] for row in rows], ["items"]), {"baskets": True}),
    ):
        pair = (build(units), build(inserted(units, place, unit)))
        assert_neighbours(*(declared(each, **options) for each in pair))
    owned = [[n, basket] for n, basket in enumerate(BASKETS, 10**40)]
    pair = (
        frame_of(each, ["who", "items"]) for each in (owned, inserted(owned, place, [unit] * 2))
    )
    assert_neighbours(*(declared(each, "who", baskets=True) for each in pair))
    for rows, names, options in ((ROWS, ["a", "b"], {}), (FLAGS, ITEMS, {"baskets": True})):
        pair = (rows, inserted(rows, place, [unit, 1, 0][: len(names)]))
        assert_neighbours(*(declared(frame_of(each, names), **options) for each in pair))


@given(place=places, unit=objects, line=lines)
@seeded
def test_a_row_more_where_the_columns_are_still_to_be_found(tmp_path, place, unit, line):
    rows = [row for row in delimited(ROWS) if b"\n" not in row]
    pair = (rows, inserted(rows, place, line))
    files = [written(tmp_path / f"{len(own)}.csv", [], own) for own in pair]
    for both in (files, (DICTS, inserted(DICTS, place, unit))):
        readers = [declared(each, header=False) for each in both]
        assert_neighbours(*(each.narrowed(["c1", "c2"]) for each in readers))
        fewer, more = (units_of(each, each.layout) for each in readers)
        assert not fewer - more
        assert (more - fewer).total() <= 1


@given(st.lists(st.tuples(st.integers(0, len(PAIRS)), lines), max_size=4))
@seeded
def test_a_person_or_a_basket_of_many_lines_votes_once(tmp_path, extra):
    pairs = more = delimited(PAIRS)
    for place, line in extra:
        more = inserted(more, place, b"new," + line.replace(b'"', b""))
    paths = [
        written(tmp_path / f"{n}.csv", [b"id,item"], own) for n, own in enumerate([pairs, more])
    ]
    assert_neighbours(*(declared(path, "id") for path in paths), len(extra))
    assert_neighbours(*(declared(path, basket_id="id", item="item") for path in paths))


LONG = {"basket_id": "b", "item": "i"}
DAYS = [date(2021, 1, 1) + timedelta(n % 365) for n in range(4000)]


def noisy(path, lines, encoding="utf-8", **options):
    """The first rows, under the noise of a fiftieth of epsilon 1."""
    path.write_text("\n".join(lines) + "\n", encoding=encoding)
    reader = declared(path, **options)
    sigma = reader.layout.norm / 0.0006**0.5
    tallies = np.random.default_rng(0).normal(reader.votes(), sigma)
    layout = settle(reader.layout, tallies, sigma)
    assert msgspec.json.decode(msgspec.json.encode(layout), type=Layout) == layout
    return layout, next(reader.read(layout)).rows[:2].to_pylist()


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        ([f"{2 + n % 5},{250 + n % 700}" for n in range(4000)], "number", ["2.250", "3.251"]),
        (["7.500", "0,5"] * 2000, "number", ["7500", "0.5"]),
        (["7.500", "0.5"] * 2000, "number", ["7.500", "0.5"]),
        (["12", "n/a"] * 2000, "integer", ["12", "n/a"]),
        (["012", "13"] * 2000, "text", ["012", "13"]),
        ([f"{day:%d/%m/%Y}" for day in DAYS], "date", ["2021-01-01", "2021-01-02"]),
        (
            [f"{day:%m/%d/%y} 8:30" for day in DAYS],
            "datetime",
            ["2021-01-01 8:30", "2021-01-02 8:30"],
        ),
        (["90min", "2h"] * 2000, "duration", ["90min", "2h"]),
    ],
)
def test_noisy_votes_settle_a_column(tmp_path, cells, kind, first):
    layout, rows = noisy(tmp_path / "t.csv", ["unit;seen", *(f"u;{cell}" for cell in cells)])
    assert (layout.column("Seen").kind, [row["seen"] for row in rows]) == (kind, first)
    decimals = max(len(cell.partition(".")[2]) for cell in first) or None
    assert layout.columns[1].decimals == decimals
    assert layout.units == pytest.approx(4000, abs=500)


@pytest.mark.parametrize(
    ("name", "lines", "options", "message"),
    [
        ("t.csv", ["a;b", *["x;315", "x;1.250"] * 2000], {}, "decimal="),
        ("t.csv", ["a,b", *["x,01/02/2021", "x,01/03/2021"] * 2000], {}, "date_order="),
        ("t.csv", ["a,b", *["x,Århus", "x,Ribe"] * 2000], {"encoding": "cp1252"}, "encoding="),
        ("t.csv", ["tea,jam"] * 4000, {"encoding": "utf-16", "baskets": True}, "encoding="),
        ("t.csv", ["Stays, 2021", "a,b,c", *["x,y,z"] * 4000], {}, "skip_rows="),
        ("t.csv", ["Stays,,", "a,b,c"], {}, "a title.*skip_rows="),
        ("t.csv", ["Patient,,Stay,", "a,b,c,d"], {}, "a title.*skip_rows="),
        ("t.csv", ["ann,41,2021-03-01"], {}, "like data.*header=False"),
        ("t.csv", ["red,big", "red,small", "blue,big"] * 1500, {}, "header=False"),
        ("t.csv", ["a,b", 'x,"y', "x,y", 'x,y"'], {}, "line 2"),
        ("t.jsonl", ['{"a": 1, "c": 2}'] * 4000, {"columns": ["a", "b"]}, "the key 'b'"),
        ("t.jsonl", json.dumps([{"a": 1}] * 999, indent=1).split("\n"), {"columns": "a"}, "JSON"),
        ("t.csv", ["b,i", *(f"{n},x\n,y" for n in range(4000))], LONG, "fill it down"),
        ("t.csv", ["n,x,y", *(f"{n},1,0" for n in range(4000))], {"baskets": True}, "Column 1 is"),
    ],
)  # fmt: skip
def test_a_misread_file_stops_and_names_the_cause(tmp_path, name, lines, options, message):
    with pytest.raises(InputError, match=message) as error:
        noisy(tmp_path / name, lines, **options)
    assert "ann" not in str(error.value).split()


def test_noise_seldom_gives_whole_numbers_a_fraction():
    tally = np.zeros(ANSWERS)
    tally[Cell.WHOLE] = 4000
    draws = np.random.default_rng(0).normal(tally, 100, (2000, ANSWERS))
    assert sum(kind_of(each, 100) != "integer" for each in draws) <= 5


def test_flags_under_a_header_and_a_row_of_totals(tmp_path):
    flags = ["figs;oats", *["ja;nein", "ja;ja"] * 2000]
    assert noisy(tmp_path / "b.csv", flags, baskets=True)[1] == [["figs"], ["figs", "oats"]]
    assert noisy(tmp_path / "t.csv", ["k,n", "Total,4000", *["x,1"] * 4000])[1][0]["k"] == "x"
    assert noisy(tmp_path / "t.csv", ["k,n", *["total,1", "x,1"] * 2000])[1][0]["k"] == "total"


def test_only_rows_and_whole_baskets_inside_a_period_are_read_or_vote():
    days = ["2021-02-01", "2021-01-31 23:59", "2021-01-01", "01/01/2021", None, "2020-12-31"]
    frame = pd.DataFrame({"bill": [1, 1, 2, 3, 4, 2], "on": days, "good": list("pqrstu")})
    for options, inside in (
        ({"columns": "good"}, [{"good": "q"}, {"good": "r"}]),
        ({"columns": "good", "date_order": "dmy"}, [{"good": each} for each in "qrs"]),
        ({"basket_id": "bill", "item": "good"}, [["p", "q"]]),
    ):
        reader = declared(frame, period="on=2021-01,2021-02", **options)
        assert units_of(reader, reader.layout) == Counter(map(str, inside))
        assert reader.votes().sum() == len(inside) * reader.layout.questions


def test_columns_that_nothing_accounts_for_are_listed():
    frame, schema = pd.DataFrame({"who": [1], "a": ["x"]}), {"fields": [{"name": "A"}]}
    assert declared(frame, schema=schema).unaccounted == ["who"]
    assert declared(frame, schema=schema, drop="who").unaccounted == ["who"]
    assert declared(frame, "who", schema=schema).unaccounted == []
    assert declared(frame, basket_id="who", item="a").unaccounted == []


TWO_FIELDS = {"schema": {"fields": [{"name": "c1"}, {"name": "c2"}]}}


@pytest.mark.parametrize(
    ("name", "line", "options"),
    [
        ("t.jsonl", '{"c1": "x", "c2": "y", "who": 7}', TWO_FIELDS),
        ("t.jsonl", '{"c1": "x", "c2": "y"}', TWO_FIELDS),
        ("t.csv", "x,y,7", {"header": False, **TWO_FIELDS}),
        ("o.jsonl", '{"b": 1, "i": "x", "who": 7}', LONG),
    ],
)
def test_rows_with_no_header_need_a_unit_before_any_charge(tmp_path, name, line, options):
    (tmp_path / name).write_text(f"{line}\n" * 50)
    ledger = vm.Ledger.create(tmp_path / "ledger.json", epsilon=5, delta=1e-6)
    with pytest.raises(InputError, match="Say whom epsilon= should hide: no header"):
        vm.learn(tmp_path / name, epsilon=3, ledger=ledger, **options)
    assert ledger.describe()["charges"] == []


@pytest.mark.parametrize(
    ("name", "line"), [("b.csv", '7,"tea,jam"'), ("b.jsonl", '{"who": 7, "items": ["tea"]}')]
)
def test_baskets_that_the_votes_show_beside_ids_need_a_unit_too(tmp_path, name, line):
    (tmp_path / name).write_text(f"{line}\n" * 4000)
    with pytest.raises(InputError, match="Say whom epsilon= should hide"):
        vm.learn(tmp_path / name, epsilon=3, baskets=True)
