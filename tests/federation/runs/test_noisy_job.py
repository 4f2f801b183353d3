"""Real sites in private runs on the simulated network, with an initiator that asks at will."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import veilmine as vm
from tests.federation.network import TIMEOUT, Network
from veilmine.density.settings import Settings
from veilmine.federation.demo import local_sites
from veilmine.federation.jobs import release
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.runs import noisy_job
from veilmine.federation.runs.noisy_job import PooledSums
from veilmine.federation.runs.participant import SiteParticipant
from veilmine.federation.runs.query_coding import plain_query
from veilmine.federation.store.folder import Folder
from veilmine.privacy.dp.mechanisms import Noisy, Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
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
PAIR = MarginalsQuery([np.arange(4)] * 2, [(0, 1)], [1])


class Run:
    """What `PooledSums` needs of a `Session`. The initiator's own checks can be left out."""

    def __init__(self, folder, parts, schema=TABLE, *, honest=True):
        self.sites, baskets = local_sites(folder, NAMES), schema is ITEMS
        self.files = [site.card.with_name("rows.csv") for site in self.sites]
        for site, file, part in zip(self.sites, self.files, parts, strict=True):
            file.write_bytes(part.encode("latin-1"))
            site.share("rows", file, baskets=baskets)
        noise = messages.Noise(1.0, 1e-9, "basket" if baskets else "row")
        request = messages.ReleaseRequest(schema, 8, baskets, 1, noise)
        proposal = messages.Propose("0" * 16, "rows", "rows", None, request, 3, TIMEOUT)
        folders = {site.name: Folder(site.card.parent) for site in self.sites}
        participants = {
            name: SiteParticipant(own, own.card(), "ann", proposal, release.ReleaseJob(request))
            for name, own in folders.items()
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
        return self.total(messages.NoisyQuestion(plain_query(query), share))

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


@pytest.mark.slow
@pytest.mark.parametrize("baskets", [False, True])
def test_with_the_noise_fixed_sites_give_the_sums_of_one_machine(tmp_path, monkeypatch, baskets):
    parts, schema = (BASKETS, ITEMS) if baskets else (ROWS, TABLE)
    run, answers, measure = Run(tmp_path, parts, schema), [], PooledSums.measure
    fix_noise(monkeypatch, lambda counts: counts + np.arange(counts.size).reshape(counts.shape))

    def recorded(self, query, share):
        answers.append((query, (answer := measure(self, query, share)).values))
        return answer

    def compared(self, query, share):
        for each, values in answers:
            total = each.total(self._rows)
            noise = 3 * np.arange(total.size).reshape(total.shape)
            assert np.array_equal((total + noise) / self.row_weight, values)
        raise StopIteration

    monkeypatch.setattr(PooledSums, "measure", recorded)
    release._learn(run, run.job.domain, Settings(), None, None)
    assert len(answers) >= 2
    monkeypatch.setattr(LocalSums, "measure", compared)
    with pytest.raises(StopIteration):
        vm.learn(run.files, schema=schema, epsilon=1, baskets=baskets)


def test_a_site_pays_for_the_whole_run_before_its_first_answer_and_only_once(tmp_path):
    run = Run(tmp_path, ROWS)
    assert run.charges_of("bob") == 0
    run.ask(1e-3)
    spent = run.sites[1].describe()["datasets"][0]["epsilon_spent"]
    run.ask(0.999)
    assert run.charges_of("bob") == 1
    assert 0.5 < spent == run.sites[1].describe()["datasets"][0]["epsilon_spent"]


@pytest.mark.parametrize("shares", [[1.5], [0.0], [-0.5], [0.6, 0.6], [0.5, 0.5, 1e-6]])
def test_an_initiator_that_asks_too_much_is_refused(tmp_path, shares):
    run = Run(tmp_path, ROWS, honest=False)
    for share in shares[:-1]:
        run.ask(share)
    with pytest.raises(vm.RefusedError, match=r"declined\. ann sent .* (budget|paid for)"):
        run.ask(shares[-1])
    assert run.vectors_of("bob") == len(shares) - 1


def test_an_initiator_that_asks_too_often_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(noisy_job, "MAX_QUESTIONS", 3)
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


@pytest.mark.parametrize("question", [messages.WordsQuestion(), messages.MomentsQuestion()])
def test_a_question_without_noise_is_refused(tmp_path, question):
    run = Run(tmp_path, ROWS, honest=False)
    with pytest.raises(vm.RefusedError, match="out of turn"):
        run.total(question)
    assert run.vectors_of("bob") == run.charges_of("bob") == 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"multipliers": [0]},
        {"multipliers": [1 << 40]},
        {"multipliers": [1, 1]},
        {"cliques": [(0, 2)]},
        {"cliques": [(-1,)]},
        {"lookups": [np.arange(4)]},
        {"lookups": [np.arange(4), np.arange(3)]},
        {"lookups": [np.arange(4), np.arange(4) - 1]},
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
