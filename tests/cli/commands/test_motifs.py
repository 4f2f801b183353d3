import json
import subprocess
import sys
from pathlib import Path

import pytest

from veilmine.cli.main import run

METER = str(Path(__file__).parents[3] / "examples" / "meter.csv")
DAYS = ["motifs", METER, "--window", "1d", "--word", "6", "--series-id", "meter"]


def test_json(capsys):
    assert run([*DAYS, "--format", "json", "--bounds", "-1,5"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["windows"] == 3 * 56 and document["parameters"]["bounds"] == [-1, 5]
    first = document["patterns"][0]
    assert len(first["occurrences"]) == first["count"] and len(first["shape"]) == 24
    assert first["occurrences"][0].keys() == {"series", "start", "time"}


def test_a_report_page(tmp_path):
    assert run([*DAYS, "-o", str(tmp_path / "report.html")]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "No formal privacy guarantee" in page and "Recurring shapes in meter.csv" in page


def test_table_with_sparklines_and_a_plot(capsys, tmp_path):
    assert run([*DAYS, "--plot", str(tmp_path / "days.svg")]) == 0
    printed = capsys.readouterr().out
    assert "█" in printed and "Privacy level" in printed and "Information loss" in printed
    assert "<svg" in (tmp_path / "days.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ([], "word,density,count,series_count"),
        (["--occurrences"], "word,series,start,time"),
        (["--tradeoff"], "alphabet,privacy_level,information_loss,patterns"),
    ],
)
def test_csv(capsys, flags, header):
    assert run([*DAYS, "--format", "csv", *flags]) == 0
    assert capsys.readouterr().out.splitlines()[0].replace('"', "") == header


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["motifs", METER, "--series-id", "meter"], "try --window 1d or"),
        ([*DAYS, "--radius", "-1"], "--radius"),
        ([*DAYS, "--bounds", "3"], "--bounds"),
        ([*DAYS, "--value", "kw"], "Did you mean 'kwh'"),
        ([*DAYS, "--plot", "days.gif"], ".png"),
        ([*DAYS, "--no-time", "--time", "time"], "contradicts"),
    ],
)
def test_bad_usage(capsys, arguments, named):
    assert run(arguments) == 2
    assert named in capsys.readouterr().err


@pytest.mark.slow
def test_a_plain_run_loads_no_frame_or_plotting_library():
    script = (
        f"import sys; from veilmine.cli.main import run; assert run({DAYS!r}) == 0; "
        "assert not {'pandas', 'polars', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
