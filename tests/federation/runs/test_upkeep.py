"""Looking after sites that are being served: new keys, new partners, and their status."""

import json
from pathlib import Path

import msgspec
import pytest

import veilmine as vm
from tests.federation.sites import SEARCH, set_policy, share_series
from veilmine.federation.demo import local_sites
from veilmine.federation.store import documents
from veilmine.federation.store.cards import CARD, Identity
from veilmine.federation.store.folder import Folder

SAMPLES = Path(__file__).parents[2] / "samples"
DAYS = [10, 20, 30, 15]
PRIVATE = {"window": 24, "word": 2, "normalize": "window"}


def records(site):
    files = (*site.card.parent.glob("history/*"), *site.card.parent.glob("ledgers/*.ledger"))
    return {file: file.read_bytes() for file in files}


@pytest.mark.slow
def test_a_new_key_keeps_ledgers_histories_and_bindings(serve):
    ann, bob, cyd, _ = sites = serve(4)
    share_series(sites, "load", DAYS)
    group = {"sites": ["bob", "cyd"]}
    ann.find_motifs("load", **SEARCH, **group)
    ann.find_motifs("load", **PRIVATE, **group, epsilon=1)
    before, fingerprint = records(bob), bob.fingerprint
    bob.rekey()  # No partner ever sees this card.
    assert bob.rekey() != fingerprint and len(before) == 2 and records(bob) == before
    with pytest.raises(vm.RefusedError, match="bob has another key"):
        ann.find_motifs("load", **SEARCH, **group)
    with pytest.raises(vm.RefusedError, match="compare fingerprints"):
        cyd.trust(bob.card)
    ann.rekey()
    for site in sites:
        site.trust(ann.card, bob.card, replace=True)
    assert ann.find_motifs("load", **SEARCH, **group).windows == 60
    with pytest.raises(vm.RefusedError, match="another group"):
        ann.find_motifs("load", **SEARCH)


def test_after_a_lost_key_every_owner_must_consent(serve, veilmine):
    ann, bob, cyd = sites = serve(3)
    share_series(sites, "load", DAYS)
    ann.find_motifs("load", **SEARCH)
    bob.card.with_name("key.pem").unlink()
    assert "rekey --lost" in veilmine("site rekey bob", code=2).err
    assert "site consent" in veilmine("site rekey bob --lost").err
    for site in (ann, cyd):
        with pytest.warns(vm.VeilmineWarning, match="earlier key of bob has not signed"):
            site.trust(bob.card, replace=True)
    for site in (ann, vm.Site("bob"), cyd):
        with pytest.raises(vm.RefusedError, match="a site had another key"):
            ann.find_motifs("load", **SEARCH)
        site.consent("load")
    assert ann.find_motifs("load", **SEARCH).windows == 60


def test_an_interrupted_replacement_is_finished_by_the_next(tmp_path):
    (site,) = local_sites(tmp_path, ["ann"])
    old, first, folder = site.card.read_bytes(), site.fingerprint, Folder(site.card.parent)
    new = site.rekey()
    pending = site.card.rename(site.card.with_name("card.json.next"))
    site.card.write_bytes(old)
    with pytest.raises(vm.InputError, match="was interrupted"):
        folder.identity()
    assert site.rekey() == new and folder.identity().card.first_fingerprint == first
    pending.write_bytes(old)  # As if it had stopped before the key was written.
    assert site.rekey() != new and not pending.exists()
    assert folder.identity().card.first_fingerprint == first


def test_a_handover_needs_both_keys():
    ann, thief = (Identity.generate("ann", "a:1") for _ in range(2))
    card, other = ann.successor().card, thief.successor().card
    (genuine,), (foreign,) = card.handovers, other.handovers
    for handovers in [
        (foreign,),
        (foreign, genuine),
        (msgspec.structs.replace(genuine, key=foreign.key),),
        (msgspec.structs.replace(genuine, given=genuine.taken),),
        (msgspec.structs.replace(genuine, taken=genuine.given),),
    ]:
        fields = msgspec.to_builtins(card) | {"handovers": msgspec.to_builtins(handovers)}
        with pytest.raises(ValueError, match="have not signed"):
            CARD.parse(json.dumps({"format": CARD.tag, "version": 2, **fields}).encode())


def test_the_sample_cards_open_and_lose_nothing_when_they_are_written(tmp_path):
    (site,) = local_sites(tmp_path, ["ann"])
    for name, sample in [("west", "card-2.json"), ("north", "site-v1/card.json")]:
        site.trust(SAMPLES / sample)
        stored = site.card.with_name("trusted") / f"{name}.json"
        assert json.loads(stored.read_text()) == json.loads((SAMPLES / sample).read_text()) | {
            "version": 2
        }
    card = documents.read(SAMPLES / "card-2.json", CARD, fix="")
    assert card.address == "wss://relay.example.org"
    assert (card.first_fingerprint[:16], card.fingerprint[:16]) == (
        "2a873f1e5546c226",
        "c5a64c515f209ca0",
    )


def test_a_partner_and_a_data_set_are_added_without_a_restart(serve, tmp_path):
    sites = serve(3)
    (dee,) = local_sites(tmp_path, ["dee"])
    dee.trust(*(site.card for site in sites))
    assert not any(each["reachable"] for each in dee.status()["partners"])
    for site in sites:
        site.trust(dee.card)
    share_series([dee, *sites[1:]], "later", DAYS)
    assert dee.find_motifs("later", **SEARCH, sites=["bob", "cyd"]).windows == 60


@pytest.mark.slow
def test_status_names_who_answers_and_the_budget_left(serve, veilmine):
    ann, bob, cyd = sites = serve(3)
    share_series(sites, "load", DAYS)
    assert ann.status()["datasets"][0]["epsilon_left"] == 3
    ann.find_motifs("load", **PRIVATE, epsilon=1)
    ann.find_motifs("load", **PRIVATE)
    cyd.distrust("ann")
    logged = len(bob.log())
    found = json.loads(veilmine("site status ann --format json").out)
    assert [each["reachable"] for each in found["partners"]] == [True, False]
    (budget,) = found["datasets"]
    ledger = vm.Ledger("ann/ledgers/load.ledger").describe()
    assert budget["epsilon_left"] == ledger["epsilon_left"] < 3 and budget["exact_runs_left"] == 99
    set_policy(ann, total_epsilon=1.0)
    lines = veilmine("site status ann").out.splitlines()
    assert lines[0] == "ann reaches 1 of its 2 partners."
    assert lines[2].startswith("  cyd did not accept the key of ann")
    assert 0 < ann.status()["datasets"][0]["epsilon_left"] < 1 and "left of 1 (" in lines[-1]
    assert len(bob.log()) == logged
