"""`learn`, `merge`, `inspect`, `query`, `sample` and `score`."""

import json
import math
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def learned(veilmine):
    Path("t.csv").write_text("job,pay\n" + "nurse,low\n" * 150 + "pilot,high\n" * 50)
    return veilmine("learn t.csv -o m.vmine")


def test_a_working_model_says_that_it_protects_nothing(veilmine, learned):
    assert "no formal privacy guarantee" in learned.err
    assert "no formal privacy guarantee" in veilmine("inspect m.vmine").out
    described = json.loads(veilmine("inspect m.vmine --format json").out)
    assert (described["rows"], described["guarantee"]) == (200, None)
    assert list(described["columns"][0]["depends_on"]) == ["pay"]


def test_query_sample_and_score(veilmine):
    answer = json.loads(veilmine("query m.vmine pay=low --given job=nurse --format json").out)
    assert 0.9 < answer.pop("low") < answer["probability"] <= answer.pop("high") == 1
    assert answer == {"probability": pytest.approx(1, abs=0.01), "error": 0.0}
    drawn = veilmine("sample m.vmine -n 3 --given job=pilot --format csv").out.splitlines()
    assert [line.replace('"', "").split(",")[0] for line in drawn] == ["job", *["pilot"] * 3]
    header, *scores = veilmine("score m.vmine t.csv --format csv").out.splitlines()
    assert (header.strip('"'), len(scores)) == ("log_density", 200)
    assert [math.exp(float(scores[at])) for at in (0, -1)] == pytest.approx([0.75, 0.25], abs=0.01)


def test_update_and_merge_add_rows(veilmine):
    assert "400 rows" in veilmine("learn t.csv --update m.vmine -o m.vmine").err
    assert "800 rows" in veilmine("merge m.vmine m.vmine -o all.vmine").err


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("", "learn absent.csv", "absent.csv"),
        ("", "learn t.csv --columns jbo", "Did you mean 'job'"),
        ("a,b\n" + "1,2\n" * 9 + "1,2,3\n", "learn bad.csv", "11"),
        ("a,b\n", "learn bad.csv", "no rows"),
        ("", "learn bad.csv", "empty"),
        ("", "learn t.csv --half-life 0", "--half-life"),
        ("", "learn t.csv --update t.csv", "not a Veilmine model"),
        ("job\nnurse\n", "learn bad.csv --update m.vmine", "lacks the model's column 'pay'"),
    ],
)
def test_a_fault_gets_one_message_and_spares_the_output(veilmine, content, line, message):
    Path("bad.csv").write_text(content)
    before = Path("m.vmine").read_bytes()
    [said] = veilmine(f"{line} -o m.vmine", code=2).err.splitlines()
    assert message in said
    assert Path("m.vmine").read_bytes() == before
