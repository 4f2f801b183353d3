"""The report on shapes, in a browser."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm


def found(meters=2, days=63, window="1d", **options):
    """Weekdays and weekends from Monday 1 January, and a spike on Friday the 5th."""
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    values = np.sin(times.hour.to_numpy() / 4 + 2 * (times.day_of_week >= 5))[:, None]
    values = values + np.random.default_rng(0).normal(0, 0.05, (len(times), meters))
    values[100, 0] = 1e6
    frame = pd.DataFrame(values, times, [f"<b>{n}" for n in range(meters)])
    return vm.find_shapes(frame, window=window, top=2, wide=True, **options)


def test_shapes_show_their_share_weekdays_and_months_and_the_unusual_days(report):
    shapes = found()
    page = report(shapes)
    assert page.texts("h2") == ["Shapes", "Unusual days", "When", "Protection"]
    assert page.texts("#shapes h3") == [
        f"Shape {n}: {each.count / 126:.1%} of all days" for n, each in enumerate(shapes, 1)
    ]
    told = page.run("return [...document.querySelectorAll('.kind1 svg')].map(e => e.ariaLabel)")
    assert f"Friday 0, Saturday {shapes[1].calendar.weekdays[5]}," in told[1]
    assert f"January {shapes[1].calendar.months[0]}, February" in told[2]
    assert page.rows("unusual")[0][:2] == ["Fri 2024-01-05", "<b>0"]
    assert page.texts("#when figcaption") == ["<b>0, 2024", "<b>1, 2024"]
    cells = "return [...document.querySelectorAll('#when .bars')].map(e => e.getAttribute('d'))"
    assert "".join(page.run(cells)).count("z") == 126
    assert not page.texts("b")
    sheets = page.printed()
    assert len(sheets) > 1 and all(sheet.startswith(page.browser.title) for sheet in sheets)


def test_pictures_follow_the_dark_theme_and_fit_a_phone(report):
    page, colours = report(found(meters=30, days=14)), []
    for theme in ("light", "dark"):
        page.emulate(width=360, theme=theme)
        script = "return getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]"
        parts = [("svg text", "fill"), (".line.kind13", "stroke"), (".card", "backgroundColor")]
        colours.append([page.run(script, *part) for part in parts])
    assert all(light != dark for light, dark in zip(*colours, strict=True))
    assert page.texts("#when figcaption") == ["Windows over time, in 30 series"]
    edges = "return [...document.querySelectorAll('svg')].map(e => e.getBoundingClientRect().right)"
    assert max(page.run(edges)) <= 360 >= page.run("return document.documentElement.scrollWidth")


def test_a_private_page_has_intervals_and_no_series_or_times(report, tmp_path):
    pytest.importorskip("opendp")
    found(meters=10, epsilon=1, privacy_unit="window").save(tmp_path / "shapes.json")
    page = report(tmp_path / "shapes.json")
    assert page.texts("h2") == ["Shapes", "Protection"]
    assert "A habit that repeats" in page.find(".banner.formal").text
    assert "Likely" in page.find("#shapes .card").text
    assert "&lt;b" not in page.browser.page_source and "2024-" not in page.browser.page_source


@pytest.mark.parametrize(("window", "tick"), [("1d", "18:00"), ("1w", "Sat")])
def test_series_of_very_different_levels_show_their_form_by_the_clock(report, window, tick):
    times = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    wave = (
        1
        + 0.1 * np.sin(times.hour.to_numpy() / 4)
        + np.random.default_rng(0).normal(0, 0.005, 1680)
    )
    zones = pd.DataFrame({"small": 100 * wave, "large": 10_000 * wave}, times)
    page = report(vm.find_shapes(zones, window=window, top=1, wide=True))
    line = page.find("#shapes .line").get_attribute("points").split()
    assert np.ptp([float(point.split(",")[1]) for point in line]) > 50
    assert (
        tick in page.texts("#shapes text") and "differ much in level" in page.find("#shapes").text
    )


def test_a_curve_is_named_after_its_column(report, examples):
    page = report(vm.find_shapes(examples / "meter.csv", window="1d", series_id="meter"))
    assert page.texts("#shapes figcaption")[0].startswith("kwh: ")
