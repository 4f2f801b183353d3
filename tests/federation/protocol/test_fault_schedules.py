"""10,000 seeded schedules of faults on the simulated network: no wrong sum, no reused mask."""

import hashlib
import random
from collections import Counter

import pytest

from tests.federation import network as simulation
from tests.federation.network import PATIENCE, TIMEOUT, Network
from tests.federation.protocol.test_protocol import NAMES, check_totals, outcome, vectors
from veilmine.federation.protocol.masking import Masks
from veilmine.federation.store.cards import Card, Identity

PARTS, SCHEDULES = 10, 1000
FAULTS = ["kill", "stall", "hang", "drop", "repeat", "flip", "cut", "older"]


@pytest.fixture
def cheap(monkeypatch):
    """Ed25519 would take most of the time, so a hash stands in. Keys and masks are real."""

    def mark(card, purpose, content):
        return hashlib.blake2b(f"{card.name} {purpose}".encode() + bytes(content)).digest()

    monkeypatch.setattr(Identity, "sign", lambda own, *what: mark(own.card, *what))
    monkeypatch.setattr(Card, "signed", lambda card, p, c, given: mark(card, p, c) == given)
    monkeypatch.setattr(simulation, "TICK", TIMEOUT / 4)
    known, counts_of = {}, simulation.counts_of

    def cached(name, question):
        if (key := (name, repr(question))) not in known:
            known[key] = counts_of(name, question)
        return known[key]

    monkeypatch.setattr(simulation, "counts_of", cached)


@pytest.fixture
def masks(monkeypatch):
    """How often each stream, known by its first word, has been added, and how often subtracted."""
    used, apply = Counter(), Masks._apply

    def watched(own, words, keys, operation):
        def noting(part, mask, out):
            used[int(mask[0]) % 2**64, operation] += 1
            operation(part, mask, out=out)

        apply(own, words, keys, noting)

    monkeypatch.setattr(Masks, "_apply", watched)
    return used


def scheduled(seed):
    """Three to five sites with one to three faults, and a list of those that have struck."""
    chance, struck = random.Random(seed), []
    names = NAMES[: chance.choice([3, 4, 4, 5])]
    moments = chance.sample(range(16 * (len(names) - 1)), chance.randint(1, 3))
    faults = {moment: chance.choice(FAULTS) for moment in moments}

    def meddle(network, sent):
        if (fault := faults.pop(len(network.sent), None)) is None:
            return None
        struck.append(fault)
        frame, at, victim = sent.frame, chance.randrange(len(sent.frame)), chance.choice(names[1:])
        if fault == "kill":
            network.kill(victim)
        elif fault in ("stall", "hang"):
            (network.stalled if fault == "stall" else network.hung).add(victim)
        return {
            "drop": [],
            "repeat": [frame, frame],
            "flip": [frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]],
            "cut": [frame[:at]],
            "older": [chance.choice(network.sent).frame] if network.sent else [],
        }.get(fault)

    return Network(names, seed, meddle), struck


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_no_schedule_gives_a_wrong_sum_or_reuses_a_mask(cheap, masks, part):
    seen = Counter()
    for seed in range(part * SCHEDULES, (part + 1) * SCHEDULES):
        network, struck = scheduled(seed)
        failed = outcome(network)
        assert struck, seed
        check_totals(network)
        assert failed or len(network.totals) == 2, seed
        assert network.ended <= len(struck) * (PATIENCE + 2 * TIMEOUT), seed
        rounds = [(sent.sender, sent.letter.message.round) for sent in vectors(network)]
        assert len(set(rounds)) == len(rounds), seed
        seen.update([*struck, len(network.totals)])
        seen["went on"] += bool(network.initiator.left_out and not failed)
    assert set(masks.values()) == {1}
    assert all(seen[each] >= SCHEDULES // 50 for each in (*FAULTS, 0, 1, 2, "went on")), seen


def test_a_reused_mask_would_be_noticed(masks):
    for _ in range(2):
        Masks([bytes(32)], [], opens=False).hide(simulation.counts_of("ann", None), 1, b"")
    assert set(masks.values()) == {2}
