import json

import pytest

import veilmine as vm
from tests.federation.sites import set_policy
from tests.io.private import CodedRows
from veilmine.cli.main import run
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.density.uncertainty.noisy_marginals import Axis
from veilmine.federation.demo import local_sites
from veilmine.federation.runs import pooled_sums
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.io.options import ReadOptions
from veilmine.privacy import releases
from veilmine.privacy.dp.tables.marginals import MarginalsQuery

COLUMNS = ["smoker", "diagnosis", "readmitted"]
ROW = '{"who": "p", "ward": "a", "age": 1}\n'


def supports(model):
    found = vm.frequent_itemsets(model, min_support=0.1, max_len=2).to_dict()["itemsets"]
    return {frozenset(each["items"]): each["support"] for each in found}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "bins"), [({}, "auto"), ({"person": "who", "max_rows": 3}, 8)], ids=["rows", "persons"]
)
def test_sites_release_what_their_rows_hold_and_each_pays(share, schema, examples, unit, bins):
    sites, _ = share(**unit)
    for site in sites:
        set_policy(site, require_dp="true", max_run_epsilon=8, total_epsilon=10)
    options = {"schema": schema, "columns": [*COLUMNS, "age"], "bins": bins, "target": "diagnosis"}
    learned = sites[0].learn("rows", **options, epsilon=8)
    exact = supports(vm.learn(examples / "patients.csv", columns=COLUMNS))
    found = supports(learned.model)
    assert all(
        found.get(items, 0) == pytest.approx(exact[items], abs=0.06)
        for items in exact
        if exact[items] > 0.2
    )
    assert ("person" in learned.model.guarantee["unit"]) == bool(unit)
    for site in sites:
        assert 4 < site.describe()["datasets"][0]["epsilon_spent"] <= 8.001
        assert supports(vm.load(site.card.with_name("results") / f"{learned.run}.vmine")) == found


def test_a_column_that_is_not_shared_is_not_released(share, schema):
    sites, files = share()
    sites[1].share("rows", files[1], drop=["smoker"])
    with pytest.raises(vm.RefusedError, match="does not share 'smoker'"):
        sites[0].learn("rows", schema=schema, epsilon=1)
    assert not any(site.describe()["datasets"][0]["epsilon_spent"] for site in sites)


@pytest.mark.parametrize(
    ("name", "usual", "others", "columns"),
    [
        ("r.csv", "who,ward,age\np,a,1\n", ["who,ward,age\n"], ()),
        ("r.jsonl", ROW, ["", '{"who": "x", "age": 1, "hiv": 1}\n' * 20 + ROW], ["ward", "age"]),
    ],
)
def test_no_row_has_a_say_in_a_proposal(tmp_path, monkeypatch, name, usual, others, columns):
    def refuse(folder, shared, run, request, spec):
        raise vm.RefusedError(repr(request))

    monkeypatch.setattr(pooled_sums, "session", refuse)
    site, proposals = local_sites(tmp_path, ["ann", "bob", "cyd"])[0], set()
    (file := tmp_path / name).write_text(usual)
    site.share("rows", file, person="who")
    for text in (usual, *others):
        file.write_text(text)
        with pytest.raises(vm.RefusedError, match=r"columns=\('ward', 'age'\)") as proposed:
            site.learn("rows", epsilon=1, columns=columns)
        proposals.add(str(proposed.value))
        if columns:
            with pytest.raises(vm.InputError, match="no header, and sites agree"):
                site.learn("rows", epsilon=1)
    assert len(proposals) == 1


def test_sites_confirm_a_flag_on_rows_with_no_header(serve):
    sites = serve(3)
    for site in sites:
        rare = '{"who": "x", "hiv": 1}\n' * 20
        (file := site.card.with_name("r.jsonl")).write_text(rare + ROW * 2000)
        site.share("rows", file, privacy_unit="row")
    (rule,) = sites[0].confirm("rows", ["age=1 -> ward=a"], epsilon=1).to_dict()["rules"]
    assert rule["support"] > 0.95


@pytest.mark.slow
def test_the_command_writes_a_release(share, schema, tmp_path, capsys):
    sites, _ = share()
    asked = [str(sites[0].card.parent), "rows", "--schema", str(schema), "--epsilon", "1"]
    asked += ["--columns", "smoker,diagnosis"]
    assert run(["federate", "learn", *asked, "-o", str(tmp_path / "r.vmine")]) == 0
    guarantee = vm.load(tmp_path / "r.vmine").guarantee
    assert guarantee["epsilon"] == 1 and "several sites" in json.dumps(guarantee)


@pytest.mark.slow
def test_after_a_dropout_the_rest_are_told_the_cost_and_can_agree_to_run_again(
    serve, examples, monkeypatch
):
    sites = serve(4)
    for site in sites:
        site.share("rows", examples / "patients.csv")
    options = {"schema": examples / "patients.schema.json", "columns": ["smoker"], "epsilon": 1}

    def two_questions(sums, *_):
        domain = public_domain(read_schema(options["schema"]), ReadOptions(columns=["smoker"]))
        rows, query = (
            sums.view(CodedRows(domain, None, 1)),
            MarginalsQuery([Axis(0, (0, 1, 2, 3))], [(0,)], [1]),
        )
        rows.measure(query, 0.5)
        monkeypatch.setattr(SiteParticipant, "count", fails_at_cyd)
        rows.measure(query, 0.5)

    def fails_at_cyd(self, question, count=SiteParticipant.count):
        if self._own.name == "cyd":
            raise OSError("The disk has gone.")
        return count(self, question)

    with monkeypatch.context() as patch, pytest.raises(vm.RefusedError) as refusal:
        patch.setattr(releases, "learn_release", two_questions)
        sites[0].learn("rows", **options)
    assert "cost this site epsilon 1," in str(refusal.value) and "consent" in str(refusal.value)
    assert "could show its data" not in str(refusal.value)
    for site in (sites[0], sites[1], sites[3]):
        site.consent("rows", sites=["ann", "bob", "dee"])
    assert sites[0].learn("rows", **options, sites=["bob", "dee"]).sites == ["ann", "bob", "dee"]
    ended = [entry["detail"] for entry in sites[1].log() if entry["event"] == "ended"]
    assert len(ended) == 1 and "cost this site epsilon 1," in ended[0]
    charges = [vm.Ledger(s.card.with_name("ledgers") / "rows.ledger").describe() for s in sites]
    assert [len(each["charges"]) for each in charges] == [2, 2, 1, 2]


@pytest.mark.slow
def test_each_site_reads_a_period_by_its_own_dates_and_its_rows_pay_once(serve):
    sites = serve(3)
    orders = {None: "2024-{m:02}-{d:02}", "dmy": "{d}/{m}/2024", "mdy": "{m}/{d}/2024"}
    for site, (order, spelled) in zip(sites, orders.items(), strict=True):
        days = (spelled.format(m=1 + n % 2, d=1 + n % 28) for n in range(2000))
        (file := site.card.with_name("rows.csv")).write_text(
            "seen,ward\n" + ",a\n".join(days) + ",a"
        )
        site.share("rows", file, privacy_unit="row", date_order=order)
    asked = {"epsilon": 2, "columns": ["ward"]}
    first = sites[0].learn("rows", period="seen=2024-01,2024-02", **asked).model
    both = sites[0].learn("rows", period="seen=2024-02,2024-03", update=first, epsilon=2).model
    assert (first.rows, both.rows) == pytest.approx((3000, 6000), rel=0.05)
    assert both.guarantee["epsilon"] == pytest.approx(2, rel=0.01)
    assert all(site.describe()["datasets"][0]["epsilon_spent"] < 2 for site in sites)
    sites[2].share("rows", file, privacy_unit="row")
    with pytest.raises(vm.RefusedError, match=r"cyd declined\. Hardly any .* --date-order"):
        sites[0].learn("rows", period="seen=2024-02,2024-03", epsilon=1, columns=["ward"])


def test_each_site_finds_its_own_spelling_under_noise(serve):
    sites = serve(3)
    spellings = ["2024-03-{d:02},1.5", '{d:02}/03/2024,"1,5"', "03/{d:02}/2024,1.50"]
    for site, spelled in zip(sites, spellings, strict=True):
        rows = "".join(spelled.format(d=1 + n % 28) + ",a\n" for n in range(3000))
        (file := site.card.with_name("rows.csv")).write_text("seen,dose,ward\n" + rows)
        site.share("rows", file)
    rules = ["seen=[2024-03-01,2024-04-01), dose>=1 -> ward=a"]
    (rule,) = sites[0].confirm("rows", rules, epsilon=1).to_dict()["rules"]
    assert rule["support"] > 0.95
