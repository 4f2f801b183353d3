"""The initiator and the members together, with no I/O, under seeded faults."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.federation.network import PATIENCE, QUESTIONS, TICK, TIMEOUT, Network, counts_of
from veilmine.errors import RefusedError
from veilmine.federation.protocol.channel import Letter
from veilmine.federation.protocol.machine import Send
from veilmine.federation.protocol.messages import (
    Ask,
    Decline,
    Offer,
    Ping,
    Pong,
    Roster,
    Start,
    Vector,
    kind_of,
)
from veilmine.federation.store.policy import Policy, PolicyError

NAMES = ["ann", "bob", "cyd", "dee", "eve"]
# What a member sends, in order. The second "ready" answers the link of the site before it.
STAGES = ["join", "offer", "link", "ready", "ready", "vector", "ready", "vector", "ready"]


def true_total(names, question):
    return sum(counts_of(name, question) for name in names).tolist()


def check_totals(network):
    """Whatever was opened is the sum of exactly the sites that the run names."""
    for total, question in zip(network.totals, QUESTIONS, strict=False):
        assert total.tolist() == true_total(network.group, question)
    for sent in vectors(network):
        assert sent.sender in network.group and network.participants[sent.sender].committed


def vectors(network):
    return [sent for sent in network.sent if isinstance(sent.letter.message, Vector)]


def counted(sent):
    return not isinstance(sent.letter.message, Ping | Pong | Decline)


def outcome(network):
    """The reasons why the run failed; none if it succeeded."""
    try:
        return "\n".join(network.run().values())
    except RefusedError as error:
        return str(error)


@given(st.integers(3, 9), st.integers())
@settings(max_examples=15)
def test_totals_are_exact_in_any_order_of_events(size, seed):
    network = Network([f"site {number}" for number in range(size)], seed)
    assert outcome(network) == "" and len(network.totals) == 2
    check_totals(network)
    assert all(participant.kept for participant in network.participants.values())
    assert network.now == 0
    for round in (1, 2):
        ring = [s for s in vectors(network) if s.letter.message.round == round]
        assert sorted(s.sender for s in ring) == sorted(s.receiver for s in ring) == network.names


@pytest.mark.parametrize("stage", range(len(STAGES)))
@pytest.mark.parametrize("fault", ["kill", "stall"])
@pytest.mark.parametrize("after", [False, True])
def test_a_site_that_fails_at_any_stage_is_named_in_time(stage, fault, after):
    def meddle(network, sent):
        earlier = [s for s in network.sent if s.sender == "cyd" and counted(s)]
        if sent.sender == "cyd" and counted(sent) and len(earlier) == stage:
            if after:
                network.strike = lambda: strike(network)
            else:
                strike(network)

    def strike(network):
        network.kill("cyd") if fault == "kill" else network.stalled.add("cyd")

    for seed in range(2):
        network = Struck(NAMES, seed, meddle)
        reasons = outcome(network)
        check_totals(network)
        assert network.ended <= (0 if fault == "kill" else TIMEOUT + TICK)
        asked = any(isinstance(s.letter.message, Ask) and s.receiver == "cyd" for s in network.sent)
        if not asked:
            assert reasons == "" and list(network.initiator.left_out) == ["cyd"]
        elif not (after and stage == len(STAGES) - 1):
            assert reasons.startswith("cyd ") and not network.initiator.left_out
            assert not any(name in reasons for name in ("bob", "dee", "eve"))
        assert asked == (stage >= 5) or (after and stage == 4)


class Struck(Network):
    """Strikes just after a message has left."""

    strike = None

    def _send(self, end, letter):
        super()._send(end, letter)
        if strike := self.strike:
            self.strike = None
            strike()


@given(
    st.integers(),
    st.lists(
        st.tuples(
            st.integers(0, 70),
            st.sampled_from(["kill", "stall", "hang", "drop", "repeat", "flip", "cut", "older"]),
            st.sampled_from(NAMES[1:]),
            st.integers(0, 10**6),
        ),
        min_size=1,
        max_size=3,
    ),
)
@settings(max_examples=100)
@pytest.mark.slow
def test_no_mix_of_faults_gives_a_wrong_sum_or_hangs(seed, faults):
    def meddle(network, sent):
        for moment, fault, victim, place in faults:
            if moment != len(network.sent):
                continue
            frame, at = sent.frame, place % len(sent.frame)
            if fault == "kill":
                network.kill(victim)
            elif fault in ("stall", "hang"):
                (network.stalled if fault == "stall" else network.hung).add(victim)
            else:
                return {
                    "drop": [],
                    "repeat": [frame, frame],
                    "flip": [frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]],
                    "cut": [frame[:at]],
                    "older": [each.frame for each in network.sent[at % (moment or 1) :][:1]],
                }[fault]
        return None

    network = Network(NAMES, seed, meddle)
    outcome(network)
    check_totals(network)
    assert network.ended <= len(faults) * (PATIENCE + TIMEOUT)
    rounds = [(s.sender, s.letter.message.round) for s in vectors(network)]
    assert len(set(rounds)) == len(rounds)


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        (lambda frame: [frame, frame], "bob sent a replayed message"),
        (lambda frame: [frame[:-1] + bytes([frame[-1] ^ 1])], "bob sent an altered message"),
        (lambda frame: [], "cyd did not pass the vector on within 10 s"),
    ],
)
def test_a_replayed_altered_or_lost_vector_ends_the_run(frames, reason):
    def meddle(network, sent):
        if sent.sender == "bob" and sent.letter.message == Vector(1):
            return frames(sent.frame)
        return None

    network = Network(NAMES, 0, meddle)
    assert reason in outcome(network)
    check_totals(network)


def test_a_site_that_answers_but_never_finishes_is_named():
    network = Network(NAMES)
    network.hung.add("dee")
    assert outcome(network) == ""
    assert network.initiator.left_out == {"dee": "dee was still working after 60 s (`--patience`)."}
    check_totals(network)


def test_members_give_up_on_a_silent_initiator():
    network = Network(NAMES)
    network.perform(network.initiator.negotiate())
    network.stalled.add("ann")
    while network.now <= 2 * TIMEOUT:
        network.tick()
    for name in NAMES[1:]:
        assert "ann was silent" in str(network.machines[name].outcome.exception())
        assert not network.participants[name].committed


@pytest.mark.parametrize(
    ("names", "policy", "reason"),
    [
        (NAMES[:3], Policy(), "at least 3 sites that hold data"),
        (NAMES[:4], Policy(colluders=2), "bob declined. Its policy asks for at least 4"),
        (NAMES[:4], Policy(allow_smaller_group=False), "bob declined. Its policy does not allow"),
    ],
)
def test_the_run_goes_on_without_a_site_only_if_the_policies_allow(names, policy, reason):
    network = Network(names)
    network.participants["bob"].policy = policy
    network.kill("cyd")
    reasons = outcome(network)
    assert reason in reasons and "cyd closed its connection" in reasons
    assert not vectors(network) and not any(
        each.committed for each in network.participants.values()
    )


def test_an_empty_site_takes_part_and_does_not_count():
    for names, works in ((NAMES[:3], False), (NAMES[:4], True)):
        network = Network(names)
        network.participants["bob"].holds_data = False
        assert (outcome(network) == "") == works
        assert network.participants["bob"].kept == works


def test_no_vector_leaves_a_site_that_cannot_record_it():
    def full_disk():
        raise OSError("No space left on /secret/path")

    network = Network(NAMES)
    network.participants["cyd"].commit = full_disk
    reasons = outcome(network)
    assert "cyd declined" in reasons and "secret" not in reasons
    assert [sent.sender for sent in vectors(network)] == ["ann", "bob"]
    assert not network.participants["dee"].committed


def test_a_peers_reason_stays_one_line_of_text():
    def refuse(proposal):
        raise PolicyError("No.\ncyd \x1b[2Jagrees")

    network = Network(NAMES)
    network.participants["bob"].consider = refuse
    outcome(network)
    assert network.initiator.left_out == {"bob": r"bob declined. No.\ncyd \x1b[2Jagrees"}


def told(network, name, message):
    """What a member answers when the initiator steps out of the protocol."""
    actions = network.machines[name].received("ann", Letter(message))
    return [action.letter.message for action in actions if isinstance(action, Send)]


def said(network, kind):
    return next(s.letter.message for s in network.sent if isinstance(s.letter.message, kind))


@pytest.mark.parametrize("kind", [Roster, Start, Ask])
def test_after_its_vector_a_site_takes_no_new_group_keys_or_second_asking(kind):
    network = Network(NAMES)
    network.perform(network.initiator.negotiate())
    network.perform(network.initiator.total(QUESTIONS[0]))
    (answer,) = told(network, "bob", said(network, kind))
    assert answer == Decline(f"ann sent a message out of turn ({kind.__name__.lower()}).")


class Forging(Network):
    """The initiator, with its own key, changes a message before it is signed."""

    def __init__(self, forge):
        super().__init__(NAMES)
        self._forge = forge

    def _send(self, end, letter):
        if end.owner == "ann":
            letter = letter._replace(message=self._forge(end.other.owner, letter.message))
        super()._send(end, letter)


def test_the_initiator_cannot_put_its_own_key_in_the_place_of_another():
    def forge(receiver, message):
        if isinstance(message, Start) and receiver == "bob" and len(message.offers) == 5:
            return Start((*message.offers[:2], message.offers[0], *message.offers[3:]))
        return message

    network = Forging(forge)
    outcome(network)
    assert "a key that cyd has not signed" in network.initiator.left_out["bob"]
    check_totals(network)


def test_the_initiator_cannot_say_that_a_site_holds_data():
    def forge(receiver, message):
        if isinstance(message, Start):
            return Start(tuple(replace(offer, holds_data=True) for offer in message.offers))
        return message

    network = Forging(forge)
    network.participants["eve"].holds_data = False
    assert "a key that eve has not signed" in outcome(network) and not vectors(network)


@pytest.mark.parametrize(
    "change", [{"run": "1" * 16}, {"dataset": "other"}, {"unit": "MW"}, {"job": "parameters"}]
)
def test_keys_are_bound_to_the_run_and_its_parameters(change):
    def forge(receiver, message):
        if kind_of(message) != "propose" or receiver != "bob":
            return message
        if "job" in change:
            return replace(message, job=replace(message.job, options={"word": 9}))
        return replace(message, **change)

    network = Forging(forge)
    outcome(network)
    assert network.initiator.left_out == {
        "bob": "bob sent a key that it has not signed for this run."
    }


def test_sites_that_are_asked_different_questions_give_no_sum():
    def forge(receiver, message):
        if isinstance(message, Ask) and message.round == 2 and receiver == "bob":
            return replace(message, question=replace(QUESTIONS[1], share=0.5))
        return message

    network = Forging(forge)
    assert "masks did not cancel" in outcome(network) and len(network.totals) == 1


def test_every_attempt_has_fresh_keys():
    def meddle(network, sent):
        if isinstance(sent.letter.message, Start):
            network.kill("eve")

    network = Network(NAMES, 0, meddle)
    assert outcome(network) == ""
    keys = [s.letter.message.key for s in network.sent if isinstance(s.letter.message, Offer)]
    assert len(set(keys)) == len(keys) == 4 + 3
