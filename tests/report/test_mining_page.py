"""The report on tables and baskets, in a browser."""

import numpy as np
import pytest

import veilmine as vm

THRESHOLDS = {"min_support": 0.05, "min_confidence": 0.8}
HOSTILE = [
    "</script><script>window.hit=1</script>",
    '"><img src=x onerror=window.hit=1>',
    "<!--<script>",
    "=1+1 & [bold] 'q'",
    "\x1b[31m\u202e",
]


@pytest.fixture(scope="module")
def model(examples):
    return vm.learn(examples / "patients.csv")


@pytest.fixture(scope="module")
def rules(model):
    return list(vm.association_rules(model, **THRESHOLDS))


@pytest.fixture
def report(visit, tmp_path):
    def opened(source, **options):
        vm.write_report(source, tmp_path / "report.html", **options)
        return visit(tmp_path / "report.html")

    return opened


def sides(rows):
    return [tuple(row[:2]) for row in rows]


def test_protection_comes_first_and_the_tables_are_the_results(report, model, rules):
    page = report(model, **THRESHOLDS)
    assert page.texts("h2") == ["Protection", "Rules", "Itemsets", "Dependence"]
    assert page.texts(".headline") == ["No formal privacy guarantee"]
    assert page.rows("rules") == [
        [*rule[:2], f"{rule.support:.1%}", f"{rule.confidence:.1%}", f"{rule.lift:.2f}"]
        for rule in rules[:15]
    ]
    itemsets = vm.frequent_itemsets(model, min_support=0.05)
    assert page.rows("itemsets") == [[items, f"{share:.1%}"] for items, share in itemsets[:15]]
    assert page.rows("dependence")[0][0] == ("diagnosis", "treatment")


def test_rules_are_searched_filtered_sorted_and_paged(report, model, rules):
    page = report(model, **THRESHOLDS)
    page.find("#rules .pager button[value='1']").click()
    assert sides(page.rows("rules")) == sides(rules[15:30])
    page.find("#rules option[value='1000']").click()
    page.find("#rules input[type=search]").send_keys("INHALER -smoker")
    page.find("#rules input[data-columns='3']").send_keys("85")
    expected = [
        rule
        for rule in rules
        for text in [str(rule[:2])]
        if "inhaler" in text and "smoker" not in text and rule.confidence >= 0.85
    ]
    assert 2 < len(expected) < len(rules)
    assert sides(page.rows("rules")) == sides(expected)
    for sign in (-1, 1):
        page.find("#rules th:nth-child(3) button").click()
        in_order = sorted(expected, key=lambda rule: sign * float(f"{rule.support:.6g}"))
        assert sides(page.rows("rules")) == sides(in_order)
    page.find("#rules input[type=search]").send_keys(" nowhere")
    assert (page.rows("rules"), page.find("#rules output").text) == ([], "Nothing matches.")


def test_a_point_of_the_plot_leads_to_its_rule(report, model, rules):
    from selenium.webdriver import ActionChains

    page = report(model, **THRESHOLDS)
    canvas = page.find("canvas")
    # The rightmost coloured pixel belongs to the rule of the highest support.
    left, top = page.run(
        """const canvas = arguments[0], {width, height} = canvas;
        canvas.scrollIntoView({block: "center"});
        const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
        const scale = canvas.clientWidth / width;
        for (let x = width - 1; x >= 0; x--) for (let y = 0; y < height; y++) {
            const at = 4 * (y * width + x);
            if (data[at + 3] == 255 && Math.abs(data[at] - data[at + 2]) > 50)
                return [(x - width / 2) * scale - 2, (y - height / 2) * scale].map(Math.round);
        }""",
        canvas,
    )
    ActionChains(page.browser).move_to_element_with_offset(canvas, left, top).click().perform()
    commonest = max(rules, key=lambda rule: rule.support)
    expected = [*commonest.antecedents, *commonest.consequents]
    assert page.texts(".tip .item") == page.texts(".chosen .item") == expected


def test_fifty_thousand_rules_are_all_there_and_only_a_page_is_drawn(report, model, tmp_path):
    options = {"min_support": 0.003, "min_confidence": 0.5, "top": 50_000}
    page = report(model, **options)
    assert page.find("#rules output").text == "1 to 15 of 50,000"
    assert "takes no more" in page.find("#rules .lead").text
    page.find("#rules input[data-columns='1']").send_keys("copd")
    count = sum(
        "diagnosis=copd" in rule.consequents for rule in vm.association_rules(model, **options)
    )
    assert f"of {count:,} that match" in page.find("#rules output").text
    assert page.run("return document.querySelectorAll('*').length") < 1500
    assert (tmp_path / "report.html").stat().st_size < 5 << 20


def test_labels_stay_text(report):
    picks = np.random.default_rng(0).integers(len(HOSTILE), size=600)
    cells = [HOSTILE[pick] for pick in picks]
    table = {HOSTILE[0]: cells, HOSTILE[1]: cells, HOSTILE[2]: [HOSTILE[1], "x"] * 300}
    page = report(table, given={HOSTILE[2]: HOSTILE[1]}, with_items=[HOSTILE[0]])
    spelled = [*HOSTILE[:-1], "\\x1b[31m\\u202e"]
    assert {f"{HOSTILE[0]}={label}" for label in spelled} <= set(page.texts("#itemsets .item"))
    assert set(page.rows("dependence")[0][0]) == set(HOSTILE[:2])
    assert HOSTILE[1] in page.find(".facts").text
    assert page.run("return [window.hit, document.images.length]") == [None, 0]


def test_a_phone_needs_no_sideways_scrolling(report, model, chromium):
    size = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        assert report(model).run("return document.documentElement.scrollWidth") <= 375
    finally:
        chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.filterwarnings("ignore::veilmine.errors.VeilmineWarning")
@pytest.mark.parametrize(
    ("baskets", "options", "rows"),
    [
        ([["a"], ["b"]] * 100, {"min_support": 0.9, "method": "ison"}, (0, 0)),
        ([["a"], ["b"]] * 100, {}, (0, 2)),
        ([["a", "b"]], {"method": "apriori"}, (2, 3)),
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
