"""What the banner says of each guarantee."""

import math

import pytest

from tests.guarantee.test_privacy import private
from veilmine.guarantee.privacy import Privacy
from veilmine.report.protection import best_guess, table_protection

PRIVATE = {"kind": "differential-privacy", "summary": "Private.", "unit": "row"}
PRIVATE |= {"epsilon": 1.0, "delta": 1e-9, "rho": 0.01}
CLOSE = {"kind": "t-closeness", "summary": "Close.", "t": 0.2, "sensitive": ["diagnosis"]}
CLOSE |= {"order": None, "min_group": 10}


def protection(stated, **options):
    return table_protection(
        stated and Privacy.from_dict(stated), exact=False, baskets=False, **options
    )


@pytest.mark.parametrize(
    ("stated", "grade", "headline", "allows"),
    [
        (PRIVATE, "formal", "Protected by differential privacy (epsilon 1)", "at most 74 times"),
        (PRIVATE | {"epsilon": 3}, "partial", "but loosely", "at most 96 times"),
        (PRIVATE | {"epsilon": 8}, "none", "Weak protection", "up to every time"),
        (PRIVATE | {"epsilon": 1000}, "none", "not meaningful", "up to every time"),
        (PRIVATE | {"delta": 0.1}, "none", "delta 0.1", "at most 76 times"),
        (
            PRIVATE | {"not_covered": ["The list of patterns and its earlier figures."]},
            "none",
            "unprotected list",
            "74 times",
        ),
        (PRIVATE | {"noise": "shared", "max_colluders": 1}, "partial", "if the sites", "no two"),
        (CLOSE, "partial", "Protected by t-closeness", "at most 30% likely"),
        (CLOSE | {"order": ["a", "b"]}, "partial", "for diagnosis only", "can move by more"),
        (CLOSE | {"t": 0.5}, "none", "Weak protection", "50 percentage points"),
        (CLOSE | {"t": 0.99}, "none", "Next to no protection", "can seem certain"),
    ],
)
def test_the_banner_follows_the_strength(stated, grade, headline, allows):
    found = protection(stated)
    assert found.grade == grade and headline in found.headline and allows in found.allows
    assert grade != "none" or found.audience.startswith("Only people")


@pytest.mark.parametrize("epsilon", [0.1, 1, 2.5])
def test_the_best_guess_is_that_against_randomised_response_rounded_up(epsilon):
    assert 0 <= best_guess(epsilon, 0) - 100 * math.exp(epsilon) / (1 + math.exp(epsilon)) < 1


def test_errors_are_in_the_units_of_the_figures():
    said = protection(private(support_error=0.022, min_support=5e-5).to_dict()).statement
    assert "about 2.2 percentage points and" in said and "a support of 0.005%." in said


def test_a_pooled_result_names_its_sites_and_their_caveat():
    found = protection(PRIVATE | {"noise": "full"}, sites=["north", "east"])
    assert "several sites is protected less" in found.allows and "north, east" in found.covered[-1]
    assert "several sites" in protection(PRIVATE | {"noise": "full"}).allows
    assert "several sites" not in protection(PRIVATE).allows
    assert "no formal guarantee" in protection(None, sites=["north", "east"]).headline
