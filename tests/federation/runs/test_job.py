"""Real sites in private runs on the simulated network, with an initiator that asks at will."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import veilmine as vm
from tests.federation.network import TIMEOUT, Network
from tests.io.private import CodedRows
from veilmine.data.binning import Bins
from veilmine.data.domain import Column, Domain
from veilmine.data.hierarchy import Hierarchy
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.density.uncertainty.noisy_marginals import Axis
from veilmine.federation.demo import local_sites
from veilmine.federation.learners.trees import CodeTotals, TreeRows
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.runs import job
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.runs.portable import plain
from veilmine.federation.store.folder import Folder
from veilmine.io.layout.layout import ColumnLayout, Layout
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation.exact import ListedTerms, TermTotals
from veilmine.itemsets.confirmation.pattern_list import read_patterns
from veilmine.privacy.dp.baskets.queries import AsLog, HeldHistogram, UnitCount
from veilmine.privacy.dp.bounded_rows import Coded
from veilmine.privacy.dp.look.queries import ListedBaskets
from veilmine.privacy.dp.look.reading import ReadCells
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.tables.marginals import MarginalsQuery

NAMES = ["ann", "bob", "cyd"]
TABLE = {
    "fields": [
        {"name": "a", "constraints": {"enum": ["x", "y"]}},
        {"name": "b", "constraints": {"enum": ["u", "v"]}},
    ]
}
ITEMS = {"fields": [{"name": "item", "constraints": {"enum": ["p", "q", "r"]}}]}
ROWS = ["a,b\n" + lines * 300 for lines in ("x,u\nx,v\n", "y,v\n", "x,u\ny,u\nx,u\n")]
BASKETS = [lines * 300 for lines in ("p,q\nr\n", "p,q,r\np\n", "q\np,q\n")]
DOMAIN = public_domain(read_schema(TABLE), ReadOptions())
LAYOUT = Layout((ColumnLayout("a"), ColumnLayout("b")))
PAIR = MarginalsQuery([Axis(0, (0, 1, 2, 3)), Axis(1, (0, 1, 2, 3))], [(0, 1)], [1])


class Run:
    """A private run. The initiator's own checks can be left out."""

    def __init__(self, folder, parts, schema=TABLE, *, honest=True):
        self.sites, baskets = local_sites(folder, NAMES), schema is ITEMS
        self.files = [site.card.with_name("rows.csv") for site in self.sites]
        for site, file, part in zip(self.sites, self.files, parts, strict=True):
            file.write_text(BASKETS[0] if baskets else ROWS[0])
            site.share("rows", file, baskets=baskets)
            file.write_bytes(part.encode("latin-1"))
        noise = messages.Noise(1.0, 1e-9, "basket" if baskets else "row")
        domain = Domain.of_items(["p", "q", "r"]) if baskets else DOMAIN
        self.view, data = plain(CodedRows(domain, schema, 1)), "baskets" if baskets else "table"
        request = messages.RunRequest(
            "learn", data, {}, () if baskets else ("a", "b"), self.view, noise
        )
        proposal = messages.Propose("0" * 16, "rows", "rows", None, request, 3, TIMEOUT)
        folders = {site.name: Folder(site.card.parent) for site in self.sites}
        participants = {
            name: SiteParticipant(own, "ann", proposal) for name, own in folders.items()
        }
        self.job = participants["ann"].job
        if not honest:
            self.job.count = lambda question: np.zeros(16, np.int64)
        identities = {name: own.identity() for name, own in folders.items()}
        self.network = Network(NAMES, real=(proposal, identities, participants))
        self.network.perform(self.network.initiator.negotiate())

    def total(self, question):
        return self.network.perform(self.network.initiator.total(question))

    def ask(self, share, query=PAIR):
        return self.total(messages.Question((self.view,), plain(query), share))

    def sent_by(self, name):
        return [each.letter for each in self.network.sent if each.sender == name]

    def vectors_of(self, name):
        return sum(isinstance(each.message, messages.Vector) for each in self.sent_by(name))

    def charges_of(self, name):
        ledger = self.sites[NAMES.index(name)].card.with_name("ledgers") / "rows.ledger"
        return len(vm.Ledger(ledger).describe()["charges"]) if ledger.exists() else 0


def fix_noise(monkeypatch, noisy):
    def gaussian(self, counts, *, sensitivity, share=1.0):
        return Noisy(noisy(counts), self.sigma(sensitivity, share))

    monkeypatch.setattr(Spending, "gaussian", gaussian)


def test_a_site_pays_for_the_look_before_its_first_answer_and_the_rest_when_that_is_spent(tmp_path):
    run, spent = Run(tmp_path, ROWS), []
    assert run.charges_of("bob") == 0
    for share in (1e-3, 0.999):
        run.ask(share)
        spent.append(run.sites[1].describe()["datasets"][0]["epsilon_spent"])
    assert run.charges_of("bob") == 1 and 0.1 < spent[0] < 0.3 and 0.5 < spent[1] < 1


@pytest.mark.parametrize("shares", [[1.5], [0.0], [-0.5], [0.6, 0.6], [0.5, 0.5, 1e-6]])
def test_an_initiator_that_asks_too_much_is_refused(tmp_path, shares):
    run = Run(tmp_path, ROWS, honest=False)
    for share in shares[:-1]:
        run.ask(share)
    with pytest.raises(vm.RefusedError, match=r"declined\. ann sent .* (budget|paid for)"):
        run.ask(shares[-1])
    assert run.vectors_of("bob") == len(shares) - 1


def test_an_initiator_that_asks_too_often_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MAX_QUESTIONS", 3)
    run = Run(tmp_path, ROWS, honest=False)
    with pytest.raises(vm.RefusedError, match="more than 3 questions"):
        for _ in count():
            run.ask(1e-3)
    assert run.vectors_of("bob") == 3


@pytest.mark.parametrize("skipped", [-1, 1])
def test_a_round_out_of_order_is_refused(tmp_path, skipped):
    run = Run(tmp_path, ROWS, honest=False)
    run.ask(0.1)
    run.network.initiator._round += skipped
    run.network.initiator._masked = lambda *_: np.zeros(18, np.uint64)  # Its masks would refuse.
    with pytest.raises(vm.RefusedError, match="out of turn"):
        run.ask(0.1)
    assert run.vectors_of("bob") == 1


@pytest.mark.parametrize(
    ("view", "query", "cause"),
    [
        (TreeRows(TABLE, 8), CodeTotals(), "no noise could hide"),
        (ReadCells(LAYOUT, TABLE, 2), PAIR, "does not fit"),
        (ReadCells(Layout(baskets=True), TABLE, 1), UnitCount(), "does not fit"),
        (CodedRows(DOMAIN, TABLE, 1), UnitCount(), "does not fit"),
        (CodedRows(DOMAIN, TABLE, 1), DOMAIN, "does not know"),
    ],
    ids=["exact", "more rows than a unit has", "a table as baskets", "of baskets", "no query"],
)
def test_a_question_that_noise_would_not_cover_is_refused(tmp_path, view, query, cause):
    run = Run(tmp_path, ROWS, honest=False)
    with pytest.raises(vm.RefusedError, match=cause):
        run.total(messages.Question((plain(view),), plain(query), 0.5))
    assert run.vectors_of("bob") == run.charges_of("bob") == 0


def coded(column):
    return [ReadCells(LAYOUT, None, 1), Coded(Domain((column, DOMAIN.columns[1])))], PAIR


@pytest.mark.parametrize(
    ("views", "query"),
    [
        ([ListedTerms.of(read_patterns(["a=x -> b=u"]), None)], TermTotals()),
        coded(Column("a", ("x", "y", "z"), closed=True)),
        coded(Column("a", bins=replace(Bins.even([1, 2], 0, 3, whole=True), edges=(2.0, 1.0)))),
    ],
    ids=["an exact view", "no code for other values", "edges out of order"],
)
def test_a_later_view_is_refused_before_it_meets_a_row(tmp_path, views, query):
    for name, rows in {"none": "", "one": "w,u\n"}.items():
        run = Run(tmp_path / name, [ROWS[0], "a,b\n" + rows, ROWS[2]], honest=False)
        run.ask(1e-6)
        with pytest.raises(vm.RefusedError, match=r"bob declined\. ann sent a view"):
            run.total(messages.Question(tuple(map(plain, views)), plain(query), 1e-6))


@pytest.mark.parametrize("wrong", [{"level": 2}, {"rows": [["p"]]}])
def test_a_hierarchy_that_cannot_be_applied_is_refused_before_it_meets_an_item(tmp_path, wrong):
    view = plain(ReadCells(Layout(baskets=True), None, 1, Hierarchy(("a", "b"), [("p", "x")])))
    view.fields["hierarchy"] |= wrong
    for name, baskets in {"none": "", "one": "p\n"}.items():
        run = Run(tmp_path / name, [baskets] * 3, ITEMS, honest=False)
        with pytest.raises(vm.RefusedError, match=r"declined\. ann sent .* wrong type"):
            run.total(messages.Question((view,), plain(ListedBaskets(("p",))), 1e-6))


def test_a_view_is_left_out_only_where_the_last_question_had_one(tmp_path):
    run = Run(tmp_path, BASKETS, ITEMS)
    query = plain(HeldHistogram(np.array([[0, 1]], np.int32)))
    first = run.total(messages.Question((run.view, plain(AsLog())), query, 0.3))
    assert len(run.total(messages.Question((None, None), query, 0.3))) == len(first)
    with pytest.raises(vm.RefusedError, match="has not sent"):
        run.total(messages.Question((None, None, None), query, 0.3))


def test_an_itemset_of_an_unknown_item_is_refused(tmp_path):
    run = Run(tmp_path, BASKETS, ITEMS, honest=False)
    query = HeldHistogram(np.array([[1, 3]], np.int32))
    with pytest.raises(vm.RefusedError, match="does not fit"):
        run.total(messages.Question((run.view, plain(AsLog())), plain(query), 0.5))


@pytest.mark.parametrize(
    "wrong",
    [
        {"multipliers": [0]},
        {"multipliers": [1 << 40]},
        {"multipliers": [1, 1]},
        {"marginals": [(0, 2)]},
        {"marginals": [(-1,)]},
        {"axes": PAIR.axes[:1]},
        {"axes": [PAIR.axes[0], Axis(1, (0, 1, 2))]},
        {"axes": [PAIR.axes[0], Axis(2, (0, 1, 2, 3))]},
    ],
    ids=range(8),
)
def test_a_marginal_that_does_not_fit_is_refused_before_any_charge(tmp_path, wrong):
    run = Run(tmp_path, ROWS, honest=False)
    with pytest.raises(vm.RefusedError, match="does not fit"):
        run.ask(0.1, replace(PAIR, **wrong))
    assert run.vectors_of("bob") == run.charges_of("bob") == 0


@pytest.mark.parametrize("refused", [False, True])
def test_a_site_says_the_same_whatever_its_rows_are_but_for_its_noisy_counts(
    tmp_path, monkeypatch, refused
):
    fix_noise(monkeypatch, np.ones_like)

    def heard(rows, name):
        run = Run(tmp_path / name, [ROWS[0], rows, ROWS[2]], honest=not refused)
        total = run.ask(0.5).tolist()
        with pytest.raises(vm.RefusedError) if refused else nullcontext():
            run.ask(0.6 if refused else 0.5)
        said = [
            # Keys and masked words are random. Their sum is compared instead.
            len(each.payload) or (type(each.message) if _is_keyed(each) else each.message)
            for each in run.sent_by("bob")
        ]
        return total, sorted(map(repr, said))

    odd = {"none": "a,b\n", "strange": "a,b\nz,z\n\xff\xfe,1\nx\nx,u,u\n", "many": ROWS[1] * 3}
    usual = heard(ROWS[1], "usual")
    assert all(heard(rows, name) == usual for name, rows in odd.items())


def _is_keyed(letter: Letter):
    return isinstance(letter.message, messages.Offer | messages.Link)
