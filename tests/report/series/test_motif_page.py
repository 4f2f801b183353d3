"""The report on motifs, in a browser."""

from dataclasses import replace
from datetime import date

import pytest

import veilmine as vm
from veilmine.cli.main import run

DAYS = {"window": "1d", "word": 4, "series_id": "meter", "normalize": "window"}


@pytest.fixture(scope="module")
def motifs(examples):
    return vm.find_motifs(examples / "meter.csv", **DAYS)


def test_the_command_writes_the_patterns_and_their_picture(visit, examples, motifs, tmp_path):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in DAYS.items()]
    assert run(["motifs", str(examples / "meter.csv"), *flags, "-o", str(tmp_path / "m.html")]) == 0
    page = visit(tmp_path / "m.html")
    assert page.texts("h2") == ["Patterns", "When", "Method", "Protection"]
    assert page.browser.title.startswith("Recurring shapes in meter.csv")
    assert "Only people who may see the readings" in page.find(".banner.none").text
    shares = [f"{p.word}: {p.count / motifs.windows:.1%} of all windows" for p in motifs]
    assert page.texts("#patterns h3") == shares
    mondays = sum(
        date.fromisoformat(each.time[:10]).weekday() == 0 for each in motifs[0].occurrences
    )
    assert f"Monday {mondays}," in page.find("[aria-label^='By weekday']").get_attribute(
        "aria-label"
    )


def test_a_federated_page_names_its_sites_as_text(visit, motifs, tmp_path):
    sites = ["north", "<img src=x>", "south"]
    vm.write_report(replace(motifs, extra={"sites": sites, "colluders": 2}), tmp_path / "m.html")
    page = visit(tmp_path / "m.html")
    assert "secure sum" in page.find(".headline").text
    assert "The counts of 3 sites" in page.find(".protection").text
    assert ", ".join(sites) in page.find(".facts").text
    assert page.run("return document.images.length") == 0


def test_a_private_page_names_no_series(visit, examples, motifs, tmp_path):
    pytest.importorskip("opendp")
    private = vm.find_motifs(examples / "meter.csv", **DAYS, epsilon=20, privacy_unit="window")
    vm.write_report(private, tmp_path / "m.html")
    page = visit(tmp_path / "m.html")
    assert "Next to no protection" in page.find(".banner.none").text
    assert page.texts("h2") == ["Patterns", "Method", "Protection"]
    assert page.texts("#patterns h3")[0].startswith(private[0].word)
    names = {occurrence.series for occurrence in motifs[0].occurrences}
    assert not any(name in page.browser.page_source for name in (*names, "2024-"))


def test_no_pattern_is_explained(visit, tmp_path):
    found = vm.find_motifs([1.0, 5.0, 2.0, 9.0], window=4, word=2)
    vm.write_report(found, tmp_path / "m.html")
    assert found.why_fewer in visit(tmp_path / "m.html").texts("#patterns .note")
