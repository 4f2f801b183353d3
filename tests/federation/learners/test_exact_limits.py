"""A curious initiator, ann, tries to rebuild a column of bob's from the sums that she opens.

Each route rebuilds it where the owners allow exact counts, and fails under the default policy.
"""

import re
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest

import veilmine as vm
from tests.federation.runs.test_refusals import logged
from tests.federation.sites import SEARCH, set_policy, share_series, write_series
from veilmine.federation.runs.session import Session
from veilmine.series.exact_sums import Moments
from veilmine.series.parameters import Scaling

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")]

SETTING = re.compile("allow.exact.counts")
# Neighbouring pairs are all different, so that words of three readings chain in one way.
SECRET = [3, 1, 4, 2, 5, 3, 2, 6, 1, 5, 4, 6]
LEVELS, CENTER, SCALE = 26, 3.5, 2.0
FINE = {"alphabet": LEVELS, "center": CENTER, "scale": SCALE}
LOW = -100  # What the other sites hold: it is always the letter a.


def letter(reading):
    return int(NormalDist(CENTER, SCALE).cdf(reading) * LEVELS)


READING = {letter(reading): reading for reading in range(1, 7)}


class Curious:
    """Runs as any initiator can, and keeps the pooled words that the protocol shows her."""

    def __init__(self, sites, allowed, monkeypatch):
        self.sites, self.allowed, self.refusals, self.monkeypatch = sites, allowed, [], monkeypatch
        total = Session.total

        def keeping(run, question):
            opened = total(run, question)
            if question.query.name == "WordSums":
                self._opened = opened
            return opened

        monkeypatch.setattr(Session, "total", keeping)
        self.plant({"x": SECRET}, {"x": [LOW] * 24})

    def plant(self, bobs, others, sites=range(3)):
        for number in sites:
            site, columns = self.sites[number], bobs if number == 1 else others
            rows = [columns, *zip(*columns.values(), strict=True)]
            file = site.card.with_name("data.csv")
            file.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
            site.share("data", file, allow_exact_counts=self.allowed or number == 0)

    def words(self, **search):
        """The count of each word that is not all a's; nothing if the run is refused."""
        try:
            self.sites[0].find_motifs("data", **search, radius=0.5, min_count=1)
        except vm.RefusedError as refusal:
            self.refusals.append(str(refusal))
            return Counter()
        shape = (search["alphabet"],) * search["word"]
        codes = [code for code in np.flatnonzero(self._opened) if code]
        return Counter(
            {tuple(map(int, np.unravel_index(c, shape))): int(self._opened[c]) for c in codes}
        )


def readings(words):
    return [READING.get(each) for word in words for each in word]


def overlapping_windows(ann):
    words = list(ann.words(window=3, word=3, step=1, **FINE))
    chain = [word for word in words if word[:2] not in [other[1:] for other in words]]
    following = {word[:2]: word for word in words}
    while chain and chain[-1][1:] in following:
        chain.append(following.pop(chain[-1][1:]))
    return readings([*chain[:1], *(word[2:] for word in chain[1:])])


def very_fine_words(ann):
    ann.plant({"x": SECRET[:4]}, {"x": [LOW] * 24})
    return readings(ann.words(window=4, word=4, **FINE))


def shifted_offsets(ann):
    tails = [ann.words(window=1, word=1, offset=skipped, **FINE) for skipped in range(5)]
    return readings(word for at in range(4) for word in tails[at] - tails[at + 1])


def first_windows(ann):
    heads = [Counter(), *(ann.words(window=1, word=1, max_windows=n, **FINE) for n in range(1, 5))]
    return readings(word for at in range(4) for word in heads[at + 1] - heads[at])


def mean_of_bobs(ann, ask, length):
    """Bisect for the highest mean of a window, each run looking coarse: one letter of two."""
    low, high = 0.0, 8.0
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (middle, high) if ask(middle, length) else (low, middle)
    return (low + high) / 2


def a_lone_reading(ann, ask):
    """Bob's series is zero but for one reading, which its window's mean gives away."""
    ann.plant({"x": [0, 0, 0, 0, SECRET[0], 0]}, {"x": [LOW] * 24})
    return [round(6 * mean_of_bobs(ann, ask, 6))]


def shifted_centres(ann):
    def ask(center, length):
        return ann.words(window=length, word=1, alphabet=2, center=center, scale=1)

    return a_lone_reading(ann, ask)


def a_stated_pooled_scale(ann):
    def ask(center, length):
        ann.monkeypatch.setattr(Moments, "scaling", lambda _: Scaling(center, 1))
        return ann.words(window=length, word=1, alphabet=2)

    return a_lone_reading(ann, ask)


def a_steered_pooled_scale(ann):
    def ask(center, length):
        # One reading past her last window moves the mean. She would know the rest from a first run.
        rest = SECRET[0] + 48 * LOW
        ann.plant(None, {"x": [*[LOW] * 24, center * 55 - rest]}, sites=[0])
        ann.sites[0].consent("data", sites=["bob", "cyd"])
        return ann.words(window=length, word=1, alphabet=2)

    return a_lone_reading(ann, ask)


def many_window_lengths(ann):
    """Windows so long that bob has one: the means of his first 7, 8 and 9 readings."""
    spikes = [3.5] * 7 + [3.5 + 3 * reading for reading in SECRET[:2]]
    ann.plant({"x": spikes}, {"x": [LOW] * 24})
    seen = [ann.words(window=n, word=1, alphabet=10, center=3.4, scale=1.1) for n in (7, 8, 9)]

    def fits(first, second):
        means = (np.mean([*spikes[:7], 3.5 + 3 * first, 3.5 + 3 * second][:n]) for n in (7, 8, 9))
        cut = [Counter([(int(NormalDist(3.4, 1.1).cdf(mean) * 10),)]) for mean in means]
        return all(words == own for words, own in zip(seen, cut, strict=True) if words)

    possible = [first for first in range(1, 7) if any(fits(first, n) for n in range(1, 7))]
    return possible if len(possible) == 1 else []


@pytest.mark.parametrize(
    "allowed", [pytest.param(True, marks=pytest.mark.slow), False], ids=["allowed", "default"]
)
@pytest.mark.parametrize(
    ("route", "length"),
    [
        (overlapping_windows, 12),
        (very_fine_words, 4),
        (shifted_offsets, 4),
        (first_windows, 4),
        (shifted_centres, 1),
        (a_stated_pooled_scale, 1),
        (a_steered_pooled_scale, 1),
        (many_window_lengths, 1),
    ],
)
def test_a_route_rebuilds_the_column_only_where_that_is_allowed(
    serve, monkeypatch, route, length, allowed
):
    ann = Curious(serve(3), allowed, monkeypatch)
    assert (route(ann) == SECRET[:length]) == allowed
    if not allowed:
        assert ann.refusals
        assert all(" declined" in told and SETTING.search(told) for told in ann.refusals)


@pytest.fixture
def trio(serve):
    sites = serve(3)
    share_series(sites, "load", [15, 20, 30], minutes=60)
    return sites


def refusal(site, **search):
    with pytest.raises(vm.RefusedError) as caught:
        site.find_motifs("load", **search)
    return str(caught.value)


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        ({"step": "12h"}, "overlap or skip"),
        ({"step": "2d"}, "overlap or skip"),
        ({"max_windows": 3}, "singles out"),
        ({"offset": 24}, "singles it out"),
        ({"alphabet": 11}, "10 levels"),
        ({"word": 9}, "fewer than 3 readings"),
        ({"offset": 1}, "shifted windows"),
        ({"window": "36h"}, "overlap those in part"),
        ({"window": 25}, "overlap those in part"),
        ({"center": 1, "scale": 1}, "another centre"),
    ],
)
def test_each_limit_holds_alone(trio, search, reason):
    days = {"window": "1d", "word": 4}
    trio[0].find_motifs("load", **days)
    told = refusal(trio[0], **days | search)
    assert reason in told and SETTING.search(told)


def test_ordinary_runs_go_on_until_the_bits_are_used_up(trio):
    ann = trio[0]
    for window, word in (("1d", 6), ("1d", 4), ("1w", 7), (24, 3), ("12h", 4)):
        assert ann.find_motifs("load", window=window, word=word, value="kwh").windows
    assert "2 bits for each reading" in refusal(ann, window="1d", word=8)
    assert ann.find_motifs("load", window="1d", word=6, top=2, radius=2).windows == 65
    for site in trio:
        site.consent("load")
    assert ann.find_motifs("load", window="1d", word=8).windows == 65


def test_a_day_by_the_clock_and_24_readings_may_be_shifted(trio):
    file = trio[1].card.with_name("bob-load.csv")
    header, *rows = file.read_text().splitlines(True)
    file.write_text("".join([header, *rows[5:]]))
    trio[0].find_motifs("load", window="1d", word=4)
    assert "bob declined. It has answered with" in refusal(trio[0], **SEARCH)


def test_each_pooled_scale_counts_as_a_run_and_is_logged(serve):
    ann, bob, _ = sites = serve(3)
    files = share_series(sites, "load", [10, 20, 30], allow_exact_counts=True)
    set_policy(bob, max_exact_runs=2)
    for seed in (0, 0, 1, 0, 1):
        write_series(files[0], 10, seed)
        ann.consent("load", sites=["bob", "cyd"])
        assert logged(bob, f"center={ann.find_motifs('load', **SEARCH).scaling.center!r}")
    write_series(files[0], 10, 2)
    ann.consent("load")
    assert "max_exact_runs" in refusal(ann, **SEARCH)


def test_a_barred_site_and_a_run_that_is_too_fine_use_up_nothing(trio):
    ann, bob, _ = trio
    ann.share("load", ann.card.with_name("ann-load.csv"), allow_exact_counts=True)
    assert "bob declined. Windows" in refusal(ann, **SEARCH, step=1)
    set_policy(bob, partners='["cyd"]')
    assert "no run with ann (partners)" in refusal(ann, **SEARCH)
    assert bob.describe()["datasets"][0]["exact_runs"] == 0


def test_a_private_run_tells_no_interval(serve, monkeypatch):
    ann = Curious(serve(3), False, monkeypatch)
    ann.plant({"x": [0] * 12, "time": 7777 * np.arange(12)}, {"x": [0] * 12, "time": range(12)})
    set_policy(ann.sites[1], require_dp="true")
    joins, negotiate = {}, Session.negotiate
    monkeypatch.setattr(
        Session, "negotiate", lambda run: negotiate(run) or joins.update(run._machine.joins)
    )
    private = {"window": 6, "word": 2, "normalize": "window", "epsilon": 1}
    ann.sites[0].find_motifs("data", **private)
    assert [(join.holds_data, join.interval) for join in joins.values()] == [(True, None)] * 3
