"""Pages of saved results."""

import json

import pytest

import veilmine as vm

DAYS = {"window": "1d", "series_id": "meter"}
FIGURES = {"support": 0.1, "confidence": 0.5, "lift": 2.0}
RULES = [
    {"antecedents": ["age=[-inf,39)"], "consequents": [item], **FIGURES}
    for item in ("diagnosis=flu", "smoker=yes")
]
# Only the keys that the first release wrote, too.
SAVED = {"rows": 1000, "method": "ison", "min_support": 0.05, "guarantee": None, "rules": RULES}
PRIVATE = {"kind": "differential-privacy", "summary": "Private.", "unit": "row", "rho": 0.01}
PRIVATE |= {"epsilon": 1.0, "delta": 1e-9, "support_error": 0.022}


@pytest.fixture
def saved(tmp_path):
    def path(document):
        (tmp_path / "saved.json").write_text(json.dumps(document))
        return tmp_path / "saved.json"

    return path


@pytest.fixture(scope="module")
def patients(examples):
    return examples / "patients.csv"


@pytest.fixture(scope="module")
def shapes(examples):
    return vm.find_shapes(examples / "meter.csv", **DAYS)


@pytest.mark.parametrize("name", ["rules.json", "rules.json.gz"])
def test_exact_counts_get_their_intervals_but_no_verdict(written, patients, tmp_path, name):
    vm.association_rules(patients, min_support=0.1).save(tmp_path / name)
    page = written(tmp_path / name)
    mined = vm.association_rules(patients, min_support=0.1, intervals=True).to_dict()["rules"]
    for key in ("support_low", "confidence", "confidence_high", "lift_low"):
        shown = [row[key] for row in page.rows("rules")]
        assert shown == pytest.approx([rule[key] for rule in mined], rel=1e-3)
    assert "significant" not in page.rows("rules")[0]
    assert "does not say whether they are beyond chance" in page.section("findings")
    assert f"Patterns in {name}" in page and 'id="dependence"' not in page


@pytest.mark.filterwarnings("ignore:No row holds")
def test_confirmed_rules_keep_their_verdicts_and_undefined_figures(written, saved, patients):
    listed = [{**RULES[0], "antecedents": ["smoker=yes"], "consequents": ["diagnosis=copd"]}]
    listed.append({**RULES[1], "antecedents": ["age=[500,600)"]})
    page = written(vm.confirm(saved(SAVED | {"rules": listed}), patients))
    rows = [(row["significant"], row["lift"] is None) for row in page.rows("rules")]
    assert rows == [(1, False), (0, True)]
    assert "luck in those rows is counted again" in page and "32.8%" in page.section("findings")


def test_itemsets_keep_their_class(written, patients):
    found = vm.frequent_itemsets(patients, target="readmitted", top=3, min_support=0.02)
    first = written(found).rows("itemsets")[0]
    assert (first["items"], first["class"]) == (("treatment=oxygen",), ("readmitted=yes",))


@pytest.mark.parametrize(("given", "marks"), [([], [1, 0]), (["diagnosis!=flu"], [1, 1])])
def test_altered_figures_are_marked_though_the_file_has_no_marks(written, saved, given, marks):
    stated = {"kind": "t-closeness", "summary": "Close.", "t": 0.2, "sensitive": ["diagnosis"]}
    stated |= {"order": None, "min_group": 10}
    page = written(saved(SAVED | {"guarantee": stated, "given": given}))
    assert [row["altered"] for row in page.rows("rules")] == marks
    assert "diagnosis=flu" not in page.section("findings")


def test_a_private_result_without_intervals_is_given_none(written, saved):
    page = written(saved(SAVED | {"guarantee": PRIVATE, "sites": ["north", "east"]}))
    assert "lift_low" not in page.rows("rules")[0]
    assert "2.2 percentage points" in page.text() and "has no ranges" in page.text()
    assert "about 1,000 rows · pooled over north, east" in page.text()


def test_saved_series_give_the_page_of_the_result_itself(written, saved, examples, shapes):
    motifs = vm.find_motifs(examples / "meter.csv", **DAYS, word=4, tradeoff=True)
    for found in (shapes, motifs):
        assert written(saved(found.to_dict()), name="x") == written(found, name="x")


def test_json_data_is_still_mined(written, tmp_path):
    (tmp_path / "rows.json").write_text('{"rules": "a", "min_support": "b"}\n' * 3)
    page = written(tmp_path / "rows.json")
    assert ("min_support=b", "rules=a") in [row["items"] for row in page.rows("itemsets")]


def test_a_saved_result_takes_no_thresholds(veilmine, saved):
    path = saved(SAVED)
    veilmine(f"report {path} -o r.html")
    assert (
        "--min-support is of no use"
        in veilmine(f"report {path} --min-support 0.1 -o r.html", 2).err
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"rows": "many"},
        {"rules": [{**RULES[0], "support": 7}]},
        {"rules": [{**RULES[0], "lift_low": "x"}]},
        {"guarantee": {"kind": "differential-privacy", "summary": "Private."}},
        {"rules": [{**RULES[0], "risk_ratio": 2, "risk_ratio_low": 1}]},
        {"adjusted_for": ["sex"]},
        {"guarantee": {"summary": 3}},
    ],
)
def test_damaged_rules_are_refused(written, saved, damage):
    with pytest.raises(vm.InputError, match=r"saved\.json is damaged"):
        written(saved(SAVED | damage))


@pytest.mark.parametrize(
    "damage",
    [{"form": [1.0]}, {"share": None}, {"occurrences": [{"series": "a", "start": 0, "time": "x"}]}],
)
def test_damaged_shapes_are_refused(written, saved, shapes, damage):
    document = shapes.to_dict()
    document["patterns"][0] |= damage
    with pytest.raises(vm.InputError, match="damaged"):
        written(saved(document))


def test_a_file_that_was_cut_short_is_refused(written, saved, shapes):
    for document in (SAVED, shapes.to_dict()):
        path = saved(document)
        path.write_text(path.read_text()[:-20])
        with pytest.raises(vm.InputError, match="cut short"):
            written(path)


def test_what_is_known_of_a_private_list_reaches_its_page(written, saved, examples):
    found = vm.association_rules(examples / "patients-release.vmine", target="diagnosis", top=5)
    assert all(row["lift_low"] > 1 for row in written(found).rows("rules"))
    page = written(saved(found.to_dict() | {"all_significant": True}))
    assert "each beyond chance" in page.section("findings")
