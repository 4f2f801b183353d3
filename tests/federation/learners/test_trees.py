import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine as vm
from tests.federation.sites import set_policy
from veilmine.data.loading import encode_weighted
from veilmine.data.sums import Source, SumQuery, suits
from veilmine.density.learn.grow import grow
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.plan import Slots, TreePlan
from veilmine.density.settings import Settings
from veilmine.federation.learners import trees
from veilmine.federation.learners.trees import PairCounts, TreeCounts, TreeRows, TreeStep
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.runs.portable import plain, typed
from veilmine.io.options import ReadOptions

pytestmark = pytest.mark.slow


def share_rows(sites, header, parts, **options):
    files = [site.card.with_name("rows.csv") for site in sites]
    for site, file, rows in zip(sites, files, parts, strict=True):
        with file.open("w", newline="") as opened:
            csv.writer(opened).writerows([header, *rows])
        site.share("rows", file, **{"allow_exact_counts": True, **options})
    return files


@pytest.fixture(scope="module")
def patients(examples):
    with (examples / "patients.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    rows.sort(key=lambda row: row[header.index("diagnosis")])
    return header, [rows[:300], rows[300:4000], rows[4000:]], examples / "patients.schema.json"


def check_same_trees(model, files, schema, **settings):
    """As if the rows of all files had been in one hand."""
    domain = model.density.domain
    _, rows, _ = encode_weighted(files, ReadOptions(schema=schema), domain)
    local = grow(domain, LocalCounts(rows), Settings(**settings))
    assert model.rows == local.rows and local.leaves > len(domain) * len(local.chains)
    for chains in zip(model.density.chains, local.chains, strict=True):
        for tree, twin in zip(*chains, strict=True):
            for part in ("column", "value", "child", "counts"):
                assert np.array_equal(getattr(tree, part), getattr(twin, part))


def test_the_trees_are_those_of_one_machine_and_every_site_gets_them(serve, patients):
    header, parts, schema = patients
    sites = serve(4)
    files = share_rows(sites, header, [*parts, []])
    learned = sites[0].learn("rows", schema=schema, chains=5, seed=3)
    check_same_trees(learned.model, files[:3], schema, chains=5, seed=3)
    assert (len(learned.sites), learned.colluders, learned.model.guarantee) == (4, 2, None)
    for site in sites:
        copy = vm.load(site.card.with_name("results") / f"{learned.run}.vmine")
        assert copy.probability("smoker=yes") == learned.model.probability("smoker=yes")
    release = vm.protect(learned.model, sensitive=["diagnosis"], t=0.2)
    assert len(vm.frequent_itemsets(release, min_support=0.1)) > 20


def test_sites_count_in_the_cuts_of_the_run(serve, patients):
    header, parts, schema = patients
    sites = serve(3)
    files = share_rows(sites, header, parts)
    options = {"columns": ["age", "smoker"], "cuts": {"age": [40, 65]}}
    model = sites[0].learn("rows", schema=schema, **options).model
    assert model.density.domain.columns[0].bins.edges == (40, 65)
    local = vm.learn(files, schema=schema, **options)
    assert model.probability("age<40") == pytest.approx(local.probability("age<40"), abs=1e-3)


def test_a_wide_table_in_small_vectors(serve, monkeypatch):
    chance = np.random.default_rng(0)
    rows = (np.cumsum(chance.random((600, 36)) < 0.2, axis=1) % 2).tolist()
    header = [f"c{number}" for number in range(36)]
    schema = {"fields": [{"name": name, "constraints": {"enum": [0, 1]}} for name in header]}
    sites = serve(3)
    files = share_rows(sites, header, [rows[:50], rows[50:400], rows[400:]])
    monkeypatch.setattr(trees, "MAX_WORDS", 3000)
    learned = sites[0].learn("rows", schema=schema, chains=2)
    check_same_trees(learned.model, files, schema, chains=2)


def test_each_site_must_opt_in(serve, patients):
    header, parts, schema = patients
    sites = serve(3)
    files = share_rows(sites, header, parts)
    for site, file in zip(sites, files, strict=True):
        site.share("rows", file)
        with pytest.raises(vm.RefusedError, match=rf"(?s){site.name}.*--allow-exact-counts"):
            sites[0].learn("rows", schema=schema)
        site.share("rows", file, allow_exact_counts=True)
    set_policy(sites[1], require_dp="true")
    with pytest.raises(vm.RefusedError, match="require_dp"):
        sites[0].learn("rows", schema=schema)


def test_a_column_that_a_site_leaves_out_cannot_be_asked_for(serve, patients):
    header, parts, schema = patients
    sites = serve(3)
    files = share_rows(sites, header, parts)
    sites[2].share("rows", files[2], drop=["diagnosis"], allow_exact_counts=True)
    with pytest.raises(vm.RefusedError, match="cyd declined"):
        sites[0].learn("rows", schema=schema)
    sites[0].share("rows", files[0], drop=["diagnosis"], allow_exact_counts=True)
    assert "diagnosis" not in sites[0].learn("rows", schema=schema).model.columns
    assert sites[0].learn("rows", schema=schema, columns=["sex", "age"]).model.columns == (
        "sex",
        "age",
    )


class Cells:
    """A site's rows, which take queries as its job does."""

    def __init__(self, examples):
        view = TreeRows(json.loads((examples / "patients.schema.json").read_text()), 8)
        self.rows = view.apply(Source(examples / "patients.csv", ReadOptions()))

    def count(self, query):
        if not suits(query := typed(plain(query), SumQuery), self.rows):
            raise ProtocolError
        return query.total(self.rows)


TARGET = Slots(2, (1, 2, 3), True)
PLAN = TreePlan(TARGET, 6, (Slots(1, (1, 2), False),))
ROOT = TreeStep(0, PLAN, ())


@pytest.mark.parametrize(
    "question",
    [
        PairCounts(()),
        PairCounts((-1,)),
        PairCounts((3, 2)),
        PairCounts((10**6,)),
        *(
            TreeCounts(steps)
            for steps in [
                (ROOT,),
                (TreeStep(1, None, ()),),
                (TreeStep(1, TreePlan(Slots(99, (1,), False), 4, ()), ()),),
                (TreeStep(1, TreePlan(Slots(1, (99,), False), 4, ()), ()),),
                (TreeStep(1, TreePlan(TARGET, 2, ()), ()),),
                (TreeStep(1, TreePlan(TARGET, 6, (TARGET,)), ()),),
                (TreeStep(0, None, ((-1, 0, 0, 0),)),),
                (TreeStep(0, None, ((1, 0, 0, 0),)),),
                (TreeStep(0, None, ((0, 1, 0, 0),)),),
                (TreeStep(0, None, ((0, 0, 2, 0),)),),
                (TreeStep(0, None, ((0, 0, 0, 2),)),),
                (TreeStep(0, None, ((0, 0, 0, 0),) * 2),),
                (TreeStep(0, None, ((0, 0, 0, 0),)), TreeStep(0, None, ())),
                tuple(TreeStep(number, PLAN, ()) for number in range(1, 100)),
            ]
        ),
    ],
)
def test_a_question_out_of_bounds_never_reaches_a_kernel(examples, question):
    part = Cells(examples)
    assert part.count(TreeCounts((ROOT,))).sum() == 5000
    with pytest.raises(ProtocolError):
        part.count(question)


small = st.integers(0, 3)


@given(st.lists(st.lists(st.tuples(small, st.just(0), small, small), max_size=2), max_size=4))
def test_whatever_splits_are_taken_every_row_is_in_one_leaf(examples, levels):
    part = Cells(examples)
    part.count(TreeCounts((ROOT,)))
    try:
        for splits in filter(None, levels):
            part.count(TreeCounts((TreeStep(0, None, tuple(splits)),)))
    except ProtocolError:
        return
    assert part.count(TreeCounts((TreeStep(0, None, ()),))).sum() == 5000
