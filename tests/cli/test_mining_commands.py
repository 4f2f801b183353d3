"""`itemsets`, `rules`, `evaluate` and `generate`."""

import json

import pytest

from tests.guarantee.test_privacy import private
from veilmine.cli.main import run
from veilmine.density.model import learn, model_of
from veilmine.density.settings import Settings


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("job,pay\n" + "nurse,low\n" * 150 + "pilot,high\n" * 50)

    def call(line, code=0):
        assert run(line.split()) == code
        return capsys.readouterr()

    return call


def test_json_has_the_promised_keys_and_stderr_says_that_nothing_is_protected(cli):
    printed = cli("itemsets t.csv --min-support 0.5 --format json")
    document = json.loads(printed.out)
    assert (document["rows"], document["guarantee"]) == (200, None)
    assert document["itemsets"][2] == {
        "items": ["job=nurse", "pay=low"],
        "support": pytest.approx(0.75, abs=0.01),
    }
    assert printed.err.count("no formal privacy guarantee") == 1
    [rule] = json.loads(cli("rules t.csv --method apriori --target pay=high --format json").out)[
        "rules"
    ]
    assert (rule["antecedents"], rule["consequents"]) == (["job=pilot"], ["pay=high"])
    assert [rule[key] for key in ("support", "confidence", "lift", "conviction")] == [
        0.25,
        1,
        4,
        None,
    ]


def test_the_readable_table_and_the_chosen_threshold(cli):
    printed = cli("rules t.csv --method apriori --top 1")
    assert printed.out.splitlines()[-1].split() == [
        "0.2500",
        "1.0000",
        "4.0000",
        "job=pilot",
        "->",
        "pay=high",
    ]
    assert "--min-support 0.01" in printed.err


def test_a_terminal_gets_the_start_of_a_long_table(cli, monkeypatch):
    monkeypatch.setattr("veilmine.cli.output._ROWS_ON_A_TERMINAL", 2)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    printed = cli("itemsets t.csv --method apriori")
    assert (len(printed.out.splitlines()), "and 4 more" in printed.err) == (3 + 2, True)


def test_a_release_passes_its_guarantee_on(cli):
    guarantee = (privacy := private()).to_dict()
    model_of(learn("t.csv").density, Settings(), privacy=privacy).save("r.vmine")
    printed = cli("itemsets r.vmine --top 2")
    assert guarantee["summary"] in printed.out
    assert "no formal" not in printed.err
    assert json.loads(cli("rules r.vmine --format json").out)["guarantee"] == guarantee


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("itemsets gone.csv", "gone.csv"),
        ("itemsets gone.vmine", "gone.vmine"),
        ("itemsets t.csv --min-support 10", "--min-count"),
        ("itemsets t.csv --columns jbo", "'job'"),
        ("rules t.csv --min-confidence 90", "from 0 to 1"),
        ("rules t.csv --given job=cook", "cook"),
        ("evaluate t.csv --min-support a", "takes numbers"),
        ("evaluate t.csv --plot p.doc", ".png"),
        ("generate poker --rows 60000000", "50,000,000"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_output_alone(cli, tmp_path, line, message):
    (tmp_path / "out.csv").write_text("kept")
    printed = cli(f"{line} -o out.csv", code=2)
    assert (printed.out, printed.err.count("Error:")) == ("", 1)
    assert message in printed.err
    assert (tmp_path / "out.csv").read_text() == "kept"


def test_generated_files_are_mined_and_evaluated(cli, tmp_path):
    cli("generate poker --rows 500 -o p.csv.gz")
    assert "the last 100 rows" in cli("itemsets p.csv.gz --method moment --window 100 --top 1").out
    cli("generate quest --rows 2000 -o q.dat")
    assert " #SUP: " in cli("itemsets q.dat --baskets --format spmf").out
    printed = cli(
        "evaluate q.dat --baskets --min-support 0.1,0.2 --draws 99 --plot p.svg --format json"
    )
    scores = json.loads(printed.out)["results"]
    assert [score["method"] for score in scores] == ["ison", "poet", "apriori", "moment"] * 2
    assert scores[0]["f1"] > 0.9
    assert "mean support error" in (tmp_path / "p.svg").read_text()
