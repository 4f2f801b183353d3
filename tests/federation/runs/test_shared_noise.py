import math

import numpy as np
import pytest
from msgspec.structs import replace

from tests.federation.network import PROPOSAL, identity
from tests.federation.sites import SEARCH, set_policy, share_series
from veilmine.errors import InputError, RefusedError, VeilmineWarning
from veilmine.federation.protocol.keys import KeyAgreement
from veilmine.federation.protocol.messages import ProtocolError, Roster, Seat
from veilmine.federation.runs.session import Session
from veilmine.guarantee.budget import Budget
from veilmine.privacy.dp.ledger import Ledger
from veilmine.privacy.dp.mechanisms import Spending

PRIVATE = {**SEARCH, "normalize": "window", "epsilon": 1}


@pytest.fixture
def allowing(serve):
    def make(count):
        sites = serve(count)
        share_series(sites, "load", [3] * count)
        for site in sites:
            set_policy(site, allow_shared_noise="true")
        return sites

    return make


@pytest.fixture
def added(monkeypatch):
    """For each sum's noise at any site, its variance as a share of the full one."""
    shares, gaussian = [], Spending.gaussian

    def watched(spending, counts, *, sensitivity, share):
        own_votes = not spending.costs
        noisy = gaussian(spending, counts, sensitivity=sensitivity, share=share)
        part = noisy.sigma**2 * 2 * spending.limit.rho * share * 0.96 / sensitivity**2
        if own_votes:
            assert part == pytest.approx(1)
        else:
            shares.append(part)
        return noisy

    monkeypatch.setattr(Spending, "gaussian", watched)
    return shares


def charges(site):
    file = site.card.with_name("ledgers") / "load.ledger"
    return Ledger(file).describe()["charges"] if file.exists() else []


def test_the_opened_sum_has_the_stated_variance_and_costs_one_charge(allowing, monkeypatch):
    sites, opened, total = allowing(3), [], Session.total
    monkeypatch.setattr(Session, "total", lambda *a: opened.append(total(*a)) or opened[-1])
    asked = {**PRIVATE, "word": 6}
    shared = sites[0].find_motifs("load", **asked, shared_noise=True)
    full = sites[0].find_motifs("load", **asked)
    errors = [each.guarantee["count_error"] for each in (shared, full)]
    assert (errors[0] / errors[1]) ** 2 == pytest.approx(1.5 / 3, rel=0.003)
    # 4,096 counts give a variance to 2.2%, and the nine windows add next to nothing.
    assert [np.var(each) for each in opened[::2]] == pytest.approx(np.square(errors), rel=0.15)
    assert (shared.guarantee["noise"], full.guarantee["noise"]) == ("shared", "full")
    assert "only if no two sites pool" in shared.protection
    assert "several sites is protected less" in shared.protection
    assert "however many collude" not in shared.protection
    for site in sites:
        assert [each["rho"] for each in charges(site)] == [Budget(1).limit.rho] * 2
        assert ["shared noise" in each["purpose"] for each in charges(site)] == [True, False]


def test_all_sites_follow_the_most_cautious_policy(allowing, added):
    sites = allowing(5)
    set_policy(sites[3], colluders=3)
    found = sites[0].find_motifs("load", **PRIVATE, shared_noise=True)
    assert added == pytest.approx([1 / 2] * 10, rel=0.003)
    assert found.guarantee["max_colluders"] == 3
    assert "at most 3 sites collude, the initiator included" in found.protection


@pytest.mark.parametrize("setting", [{"allow_shared_noise": "false"}, {"colluders": 9}])
def test_a_group_that_shrinks_adds_larger_parts(allowing, added, setting):
    sites = allowing(4)
    set_policy(sites[2], **setting)
    with pytest.warns(VeilmineWarning, match=next(iter(setting))):
        found = sites[0].find_motifs("load", **PRIVATE, shared_noise=True)
    assert added == pytest.approx([1 / 2] * 6, rel=0.003)
    assert math.fsum(added[:2]) >= 1
    assert found.guarantee["max_colluders"] == 1
    assert not charges(sites[2])


@pytest.mark.parametrize("seat", [0, 2])
@pytest.mark.parametrize("setting", [{"allow_shared_noise": "false"}, {"colluders": 2}])
def test_a_refusal_names_the_setting_and_costs_nothing(allowing, seat, setting):
    sites = allowing(3)
    set_policy(sites[seat], **setting)
    with pytest.raises(RefusedError, match=next(iter(setting))):
        sites[0].find_motifs("load", **PRIVATE, shared_noise=True)
    assert not any(map(charges, sites))


def test_a_new_site_does_not_allow_it_and_an_exact_run_has_none(serve):
    sites = serve()
    share_series(sites, "load", [3] * 3)
    with pytest.raises(RefusedError, match="allow_shared_noise"):
        sites[0].find_motifs("load", **PRIVATE, shared_noise=True)
    with pytest.raises(InputError, match="needs"):
        sites[0].find_motifs("load", **SEARCH, shared_noise=True)


@pytest.mark.parametrize("claimed", [1, None])
def test_the_initiator_cannot_lower_another_sites_colluders(claimed):
    owners = [identity(name) for name in ("ann", "bob", "cyd")]
    group = [each.card for each in owners]
    roster = Roster(tuple(Seat(card.name, card.fingerprint) for card in group), None)
    ann, bob, cyd = (
        KeyAgreement(each, PROPOSAL, roster, group, holds_data=True, colluders=2) for each in owners
    )
    with pytest.raises(ProtocolError, match="cyd has not signed"):
        bob.masks([ann.offer, bob.offer, replace(cyd.offer, colluders=claimed)])
