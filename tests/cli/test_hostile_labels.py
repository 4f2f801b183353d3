"""Names and values that look like code stay text, in every command and format."""

import csv
import io
import json
import re
import sys
from xml.etree import ElementTree

import pytest

from veilmine.cli.main import run

LABELS = [
    "<script>alert(1)</script>",
    "=1+1",
    "@SUM(A1)",
    "[bold]x[/bold]",
    "\x1b]0;title\x07\x1b[2J",
    "\x9b2J\u202e",
    'it\'s "so"; DROP TABLE t --',
    "{0} %s \\d+ $x$",
    "two\nlines",
    "a>=b@0.5",
]
PAIRS = list(zip(LABELS, reversed(LABELS), strict=True))
COLUMNS = ["=cmd|'/c calc'!A1", "\x1b[31m<b>a=b"]
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
COMMANDS = [
    "itemsets m.vmine",
    "itemsets t.csv --method apriori",
    "itemsets t.csv --baskets --skip-rows 1 --method moment",
    "rules m.vmine",
    "sample m.vmine -n 200",
    "inspect m.vmine",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    with (folder / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *PAIRS * 100])
    assert run(["learn", str(folder / "t.csv"), "-o", str(folder / "m.vmine")]) == 0
    return folder


@pytest.fixture
def cli(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def call(line, *more, code=0):
        assert run([*line.split(), *more]) == code
        return capsys.readouterr()

    return call


@pytest.mark.parametrize("line", COMMANDS)
def test_a_terminal_is_sent_nothing_that_it_would_obey(cli, monkeypatch, line):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for format in ("table", "json", "csv"):
        printed = cli(line, "--format", format)
        assert not OBEYED.search(printed.out + printed.err)
        assert "[bold]x[/bold]" in printed.out or "<b>a=b" in printed.out


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_a_spreadsheet_is_given_no_formula(cli, line, format, separator):
    rows = list(csv.reader(io.StringIO(cli(line, "--format", format).out), delimiter=separator))
    cells = [cell for row in rows for cell in row]
    assert len({len(row) for row in rows}) == 1
    assert any(cell.startswith("'=") for cell in cells)
    assert not [cell for cell in cells if re.match(r"\s*([=+@]|-\D)", cell)]


@pytest.mark.parametrize(
    "line", ["audit t.csv", "audit m.vmine", "protect m.vmine --t 0.5 -o r.vmine"]
)
def test_a_sensitive_column_is_named_harmlessly(cli, line):
    printed = "".join(cli(line, "--sensitive", COLUMNS[1]))
    assert "\\x1b[31m<b>a=b" in printed and not OBEYED.search(printed)


@pytest.mark.parametrize("command", ["itemsets", "rules"])
def test_json_and_pmml_keep_every_item(cli, command):
    items = {f"{column}={label}" for column in COLUMNS for label in LABELS}
    found = json.loads(cli(f"{command} m.vmine --format json").out)[command]
    assert {item for each in found for item in each.get("items") or each["consequents"]} == items
    root = ElementTree.fromstring(cli(f"{command} m.vmine --format pmml").out)
    written = {each.get("value") for each in root.iterfind(".//{*}Item")}
    assert len(written) == len(items) and not root.findall(".//{*}script")
    assert {item for item in items if not OBEYED.search(item)} <= written


def test_a_line_format_has_one_line_a_result(cli):
    lines = cli("rules m.vmine --format spmf").out.splitlines()
    assert [len(line.split(" ")) for line in lines] == [9] * 2 * len(LABELS)


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_an_item_means_itself_in_any_question(cli, one, other):
    item, partner = f"{COLUMNS[0]}={one}", f"{COLUMNS[1]}={other}"

    def answer(line, *more):
        return json.loads(cli(f"{line} --format json", *more).out)

    assert answer("query m.vmine", item)["probability"] == pytest.approx(0.1, abs=0.01)
    assert answer("query m.vmine", item, "--given", partner)["probability"] > 0.9
    [rule] = answer("rules t.csv --method apriori", "--with", item, "--target", partner)["rules"]
    assert (rule["antecedents"], rule["consequents"]) == ([item], [partner])


@pytest.mark.parametrize("line", ["query m.vmine", "itemsets m.vmine --with", "rules t.csv --drop"])
def test_an_error_that_lists_names_spells_them_out(cli, line):
    printed = cli(line, "\x1b[2J=x", code=2)
    assert "\\x1b[31m<b>" in printed.err and not OBEYED.search(printed.err)
