"""The report on tables and baskets, in a browser."""

import csv
import io
import re
import time

import numpy as np
import pytest

import veilmine as vm
from veilmine.report.patterns.labels import item_label

THRESHOLDS = {"min_support": 0.05, "min_confidence": 0.8, "prune": False}
HOSTILE = [
    "</script><script>window.hit=1</script>",
    '"><img src=x onerror=window.hit=1>',
    "<!--<script>",
    "=1+1 & [bold] 'q'",
    "\x1b[31m\u202e",
]


ENTER, RIGHT, TAB = "\ue007", "\ue014", "\ue004"


@pytest.fixture(scope="module")
def model(examples):
    return vm.learn(examples / "patients.csv", drop=["treatment", "region"])


@pytest.fixture(scope="module")
def rules(examples):
    """As the page of `THRESHOLDS` lists them, with bins in words."""
    found = vm.association_rules(examples / "patients.csv", **THRESHOLDS, intervals=True)
    rows = found.to_dict()["rules"]
    for row in rows:
        row["sides"] = tuple(
            tuple(map(item_label, row[side])) for side in ("antecedents", "consequents")
        )
    return rows


@pytest.fixture(scope="module")
def pages(examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    vm.write_report(examples / "patients.csv", folder / "default.html")
    vm.write_report(examples / "patients.csv", folder / "given.html", **THRESHOLDS)
    return folder


@pytest.fixture
def page(visit, pages):
    visit(pages / "default.html")  # Opening the same file again would restore its filters.
    return visit(pages / "given.html")


def sides(page):
    return [tuple(row[:2]) for row in page.rows("rules")]


def count(page):
    return int(re.search(r"of ([\d,]+)", page.find("#rules output").text)[1].replace(",", ""))


def downloaded(page, folder):
    behaviour = {"behavior": "allow", "downloadPath": str(folder)}
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    page.find("#rules [name=download]").click()
    for _ in range(200):
        if (folder / "rules.csv").exists() and (folder / "rules.csv").stat().st_size:
            break
        time.sleep(0.05)
    return (folder / "rules.csv").read_bytes().decode("utf-8-sig")


def test_the_tables_are_the_results_with_their_intervals(page, rules):
    assert page.texts("h2") == ["Findings", "Rules", "Itemsets", "Dependence", "Protection"]
    assert page.texts(".headline") == ["No formal privacy guarantee"]
    assert page.rows("rules") == [
        [*r["sides"], *shares, f"{r['lift']:.2f}", "yes" if r["significant"] else short]
        for r in rules[:15]
        for short in ["unsure" if r["lift_low"] > 1 else "no"]
        for shares in [(f"{r['support']:.1%}", f"{r['confidence']:.1%}")]
    ]
    shown = [re.findall(r"[\d.]+", text) for text in page.texts("#rules td:nth-child(4) small")]
    for (low, high), rule in zip(shown, rules[:15], strict=True):
        assert 0 <= rule["confidence_low"] * 100 - float(low) < 0.11
        assert 0 <= float(high) - rule["confidence_high"] * 100 < 0.11
    assert page.rows("itemsets")[0] == [("readmitted=no",), "86.8%"]
    assert page.rows("dependence")[0][0] == ("diagnosis", "treatment")


def test_a_finding_leads_to_its_row_even_through_a_filter(visit, pages):
    page = visit(pages / "default.html")
    page.type("consequents", "nothing")
    [at] = [n for n, text in enumerate(page.texts(".findings li")) if "smoker=yes, 32.8%" in text]
    page.find(f".findings li:nth-child({at + 1}) button").send_keys(ENTER)
    assert page.texts(".chosen:focus .item") == ["smoker=yes", "diagnosis=copd"]
    assert page.find("#rules [name=consequents]").get_attribute("value") == "nothing"
    assert len(page.rows("rules")) == 1 and "filters leave it out" in page.find("#rules .told").text


def test_rules_are_searched_filtered_and_sorted(page, rules):
    page.find("#rules option[value='1000']").click()
    page.type("antecedents consequents", "INHALER -smoker")
    page.type("confidence", "85")
    expected = [
        rule
        for rule in rules
        for text in [str(rule["sides"])]
        if "inhaler" in text and "smoker" not in text and rule["confidence"] >= 0.8495
    ]
    assert 2 < len(expected) < len(rules)
    assert sides(page) == [rule["sides"] for rule in expected]
    for sign in (-1, 1):
        page.find("#rules th:nth-child(3) button").send_keys(ENTER)
        in_order = sorted(expected, key=lambda rule: sign * round(rule["support"], 9))
        assert sides(page) == [rule["sides"] for rule in in_order]


def test_the_if_box_matches_from_the_start_of_a_word(page, rules):
    page.find("#rules option[value='1000']").click()
    for typed, item in [
        ("male", "sex=male"),
        ("FEM", "sex=female"),
        ('"under 39"', "age under 39"),
    ]:
        page.type("antecedents", typed)
        assert sides(page) == [r["sides"] for r in rules if item in r["sides"][0]] != []


def test_a_filter_keeps_what_is_shown_as_its_number(report):
    page = report([["a", "b"]] * 3999 + [["a"]] + [["c"]] * 4000, min_support=0.1, prune=False)
    page.type("confidence", "100")
    assert [row[3] for row in page.rows("rules")] == ["100.0%", "100.0%"]


def test_what_was_cut_is_said_above_all_when_nothing_matches(report, examples, rules):
    page = report(examples / "patients.csv", **THRESHOLDS, top=20)
    cut = f"{len(rules) - 20} of these {len(rules)} rules are cut"
    assert cut in page.find("#rules .cut").text and count(page) == 20
    assert not page.find("#rules .nothing").is_displayed()
    page.type("antecedents", "nowhere")
    assert (page.rows("rules"), page.find("#rules output").text) == ([], "Nothing matches.")
    assert cut in (told := page.find("#rules .nothing").text) and "confidence of 80%" in told


def test_paging_jumps_and_returns_to_the_top(page, rules):
    page.emulate()
    page.find("#rules .pager button[value='1']").send_keys(ENTER)
    assert sides(page) == [rule["sides"] for rule in rules[15:30]]
    page.find("#rules option[value='100']").click()
    page.find("#rules .pager button[value='1']").click()
    assert (
        0 <= page.run("return document.querySelector('#rules td').getBoundingClientRect().y") < 200
    )
    page.find("#rules option[value='15']").click()
    page.type("page", f"4{ENTER}")
    assert sides(page) == [rule["sides"] for rule in rules[45:60]]
    page.type("page", f"999{ENTER}")
    assert page.find("#rules .pager button[value='1']").get_attribute("aria-disabled") == "true"
    assert len(sides(page)) == (count(page) - 1) % 15 + 1


def test_after_back_the_boxes_and_the_table_agree(page, pages):
    page.run("addEventListener('unload', () => {})")  # Or the browser may keep the page alive.
    page.type("consequents", "inhaler")
    page.find("#rules [name=improving]").click()
    page.find("#rules th:nth-child(3) button").click()
    before = page.rows("rules"), page.find("#rules output").text
    page.browser.get((pages / "default.html").as_uri())
    for step in (page.browser.back, page.browser.refresh):
        step()
        assert page.find("#rules [name=consequents]").get_attribute("value") == "inhaler"
        assert page.find("#rules [name=improving]").is_selected()
        assert (page.rows("rules"), page.find("#rules output").text) == before


def test_a_click_opens_and_marks_the_rule_that_is_drawn_on_top(visit, pages):
    page = visit(pages / "default.html")
    page.emulate()
    # Every dot that the plot paints is recorded, in order, by its centre and radius.
    page.run("""const {arc} = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.arc = function (...own) {
            dots.push(own.slice(0, 3)); arc.apply(this, own) };
        window.dots = []; dispatchEvent(new Event("resize"));""")
    dots, overlaps = np.array(page.run("return dots")), 0
    for x, y, _ in dots[np.random.default_rng(0).choice(len(dots), 12)]:
        box = page.run("""const canvas = document.querySelector("canvas");
            canvas.scrollIntoView({block: "center"}); return canvas.getBoundingClientRect()""")
        place = {"x": box["x"] + x, "y": box["y"] + y, "clickCount": 1}
        for kind, button in [("Moved", "none"), ("Pressed", "left"), ("Released", "left")]:
            event = {"type": f"mouse{kind}", "button": button, **place}
            page.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)
        under = dots[np.hypot(dots[:, 0] - x, dots[:, 1] - y) <= dots[:, 2]]
        overlaps += len(under) > 1
        ring = page.run("const {style} = document.querySelector('.marked'); return style.cssText")
        assert [*map(float, re.findall(r"[\d.]+", ring))] == pytest.approx(under[-1, :2], abs=0.01)
        confidence = float(page.texts(".chosen td:nth-child(4)")[0].partition("%")[0])
        assert confidence == pytest.approx(100 - 100 * (under[-1, 1] - 10) / 220, abs=0.06)
    assert overlaps >= 4


def test_in_the_plot_the_ring_goes_where_the_arrow_points(visit, pages):
    page = visit(pages / "default.html")
    page.find("#rules [name=improving]").send_keys(TAB)
    canvas, places = page.browser.switch_to.active_element, []
    ring = "const s = document.querySelectorAll('.ring')[1].style; return [s.left, s.top]"
    keys = {"\ue015": (0, 1), RIGHT: (1, 0), "\ue013": (0, -1), "\ue012": (-1, 0)}
    canvas.send_keys(RIGHT)
    for key in [key for key in keys for _ in range(4)]:
        before = np.array([float(each[:-2]) for each in page.run(ring)])
        canvas.send_keys(key)
        places.append(np.array([float(each[:-2]) for each in page.run(ring)]) - before)
        assert places[-1] @ keys[key] >= abs(places[-1] @ keys[key][::-1]) - 0.01
    assert sum(step.any() for step in places) > 10
    pointed = page.texts(".tip .item")
    canvas.send_keys(ENTER)
    assert pointed == page.texts(".chosen:focus .item")


def test_the_filtered_rules_are_downloaded_and_copied(page, rules, tmp_path):
    page.type("antecedents", "asthma")
    expected = [rule for rule in rules if "diagnosis=asthma" in rule["antecedents"]]
    text = downloaded(page, tmp_path)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["antecedents"] for row in rows] == [", ".join(r["sides"][0]) for r in expected]
    for name in ("support", "confidence_low", "lift", "lift_high"):
        assert [float(row[name]) for row in rows] == pytest.approx(
            [r[name] for r in expected], 1e-3
        )
    assert {row["source"] for row in rows} == {page.browser.title}
    page.browser.set_permissions("clipboard-read", "granted")
    page.find("#rules [name=copy]").click()
    copied = page.browser.execute_async_script("""const [done] = arguments;
        (async () => {
            while (!document.querySelector(".told").textContent.startsWith("Cop"))
                await new Promise(requestAnimationFrame);
            const [item] = await navigator.clipboard.read();
            const read = async (type) => (await item.getType(type)).text();
            done([await read("text/plain"), await read("text/html")]);
        })()""")
    assert copied[0].splitlines() == text.splitlines()
    assert copied[1].count("<tr>") == len(expected) + 1
    select = "getSelection().selectAllChildren(arguments[0]); return getSelection().toString()"
    several = next(n for n, rule in enumerate(expected, 1) if len(rule["antecedents"]) > 1)
    assert page.run(select, page.find(f"#rules tr:nth-child({several}) td")).count(", ") > 0


def test_a_filter_prints_all_its_rules_and_nothing_else(page):
    page.type("antecedents", "male")
    total, sheets = count(page), page.printed()
    assert total > 30 and len(sheets) > 1
    assert " ".join(sheets).count("sex=male") == total
    assert all(sheet.startswith(page.browser.title) for sheet in sheets)
    assert "Filter: If male" in sheets[0] and "If Then Support" in sheets[1]
    assert not re.search("Findings|Itemsets|Dependence|Download", " ".join(sheets))
    assert len(page.rows("rules")) == 15


def test_the_whole_page_prints_for_signing_and_a_button_prints_one_table(visit, pages):
    page = visit(pages / "given.html")
    page.type("antecedents", "")
    sheets = page.printed()
    assert all(sheet.startswith(page.browser.title) for sheet in sheets)
    assert "Who may have it" in sheets[0] and "Findings" in sheets[0] and "Signed" in sheets[-1]
    page.run("window.print = () => {}")  # Its dialog would wait for a person.
    page.find("#rules [name=print]").click()
    total, text = count(page), " ".join(page.printed())
    assert f"1 to {total} of {total}" in text and "Findings" not in text


def test_every_altered_figure_is_marked(report, model, tmp_path):
    release = vm.protect(model, sensitive=["diagnosis"], t=0.2)
    page = report(release, min_support=0.05, min_lift=1.1)
    for name, figures in [("rules", 3), ("itemsets", 1)]:
        page.find(f"#{name} option[value='1000']").click()
        lines = page.texts(f"#{name} tbody tr")
        items = [
            sum((cell for cell in row if isinstance(cell, tuple)), ()) for row in page.rows(name)
        ]
        linked = [len(own) > 1 and "diagnosis=" in str(own) for own in items]
        marks = {
            (line.count("altered") >= figures, own) for line, own in zip(lines, linked, strict=True)
        }
        assert marks == {(True, True), (False, False)}
    pairs = page.texts("#dependence .pair > .scroll tbody tr")
    assert all(("altered" in pair) == ("diagnosis" in pair) for pair in pairs)
    assert "diagnosis=" not in page.find(".findings").text
    for row in csv.DictReader(io.StringIO(downloaded(page, tmp_path))):
        altered = "diagnosis=" in row["antecedents"] + row["consequents"]
        assert (row["altered"] == "true") == altered == (row["lift_low"] == "")


def test_fifty_thousand_rules_are_all_there_and_only_a_page_is_drawn(report, examples, tmp_path):
    options = {"min_support": 0.002, "min_confidence": 0.5, "top": 50_000, "prune": False}
    page = report(examples / "patients.csv", **options)
    assert page.find("#rules output").text == "1 to 15 of 50,000"
    page.find("#rules [name=print]").click()
    assert "cannot print so many" in page.find("#rules .told").text
    page.type("consequents", "copd")
    mined = vm.association_rules(examples / "patients.csv", **options)
    assert count(page) == sum("diagnosis=copd" in rule.consequents for rule in mined)
    assert page.run("return document.querySelectorAll('*').length") < 1500
    assert (tmp_path / "report.html").stat().st_size < 8 << 20


def test_labels_stay_text(report):
    picks = np.random.default_rng(0).integers(len(HOSTILE), size=600)
    cells = [HOSTILE[pick] for pick in picks]
    table = {HOSTILE[0]: cells, HOSTILE[1]: cells, HOSTILE[2]: [HOSTILE[1], "x"] * 300}
    table[HOSTILE[1]] = [*cells[:500], *[HOSTILE[2]] * 100]
    page = report(table, given={HOSTILE[2]: HOSTILE[1]}, with_items=[HOSTILE[0]], name=HOSTILE[0])
    spelled = [*HOSTILE[:-1], "\\x1b[31m\\u202e"]
    assert {f"{HOSTILE[0]}={label}" for label in spelled} <= set(page.texts("#itemsets .item"))
    assert set(page.rows("dependence")[0][0]) == set(HOSTILE[:2])
    assert HOSTILE[1] in page.find(".facts").text and HOSTILE[0] in page.browser.title
    assert any(item.startswith(HOSTILE[0]) for item in page.texts(".findings .item"))
    assert page.run("return [window.hit, document.images.length]") == [None, 0]


def test_the_csv_is_as_safe_as_that_of_the_command(report, tmp_path):
    items = ["=1+1", "@SUM(A1)", "-2+3", "+a", "-5", 'say "hi"; go', "crème, brûlée"]
    mined = vm.association_rules([items] * 3, max_len=2)
    mined.save(tmp_path / "own.csv")
    own = list(csv.reader(io.StringIO((tmp_path / "own.csv").read_text("utf-8"))))
    rows = list(csv.reader(io.StringIO(downloaded(report(mined), tmp_path))))
    assert [row[:2] for row in rows] == [row[:2] for row in own]
    assert {"'=1+1", "'@SUM(A1)", "'-2+3", "-5"} < {row[0] for row in rows}


def test_a_phone_needs_no_sideways_scrolling_and_opens_on_a_finding(page):
    page.emulate(width=360, theme="dark")
    assert page.run("return document.documentElement.scrollWidth") <= 360
    assert (
        page.run("const t = document.querySelector('.explorer .scroll'); return t.scrollWidth")
        < 360
    )
    assert (
        page.run("return document.querySelector('.findings li').getBoundingClientRect().bottom")
        < 800
    )


@pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
@pytest.mark.parametrize(
    ("baskets", "options", "rows"),
    [
        ([["a"], ["b"]] * 100, {"min_support": 0.9, "method": "ison"}, (0, 0)),
        ([["a"], ["b"]] * 100, {}, (0, 2)),
        ([["a", "b"]], {"method": "apriori"}, (1, 3)),
        ([["a", "b"], ["c"]], {"method": "moment", "window": 1, "kind": "closed"}, (0, 1)),
    ],
)
def test_small_and_empty_results_make_a_page(report, baskets, options, rows):
    page = report(baskets, **options)
    assert (len(page.rows("rules")), len(page.rows("itemsets"))) == rows
    exact = options.get("method") != "ison"
    assert ("exact counts" in page.find(".protection").text) == exact


def test_results_show_as_a_table_in_a_notebook(visit, tmp_path):
    rules = vm.association_rules([HOSTILE], method="apriori", max_len=2)
    (tmp_path / "cell.html").write_text(f"<!doctype html>{rules._repr_html_()}")
    page = visit(tmp_path / "cell.html")
    assert page.texts("th") == ["support", "confidence", "lift", "rule"]
    assert (len(page.texts("tbody tr")), page.texts("p")[-1]) == (10, "... and 10 more")
    assert all(label in "".join(page.texts("td")) for label in HOSTILE[:-1])
    assert page.run("return [window.hit, document.images.length]") == [None, 0]
