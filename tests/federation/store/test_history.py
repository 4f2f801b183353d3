import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine.errors import RefusedError
from veilmine.federation.store.history import History, Scope

SCOPES = [Scope({"ann": key}, data) for key in ("a", "b") for data in ("old", "new")]


@given(st.lists(st.tuples(st.sampled_from(SCOPES), st.booleans()), max_size=8))
def test_the_group_never_differs_and_the_data_only_while_every_run_is_private(runs):
    history, answered = History.empty(), []
    for scope, exact in runs:
        every = [*answered, (scope, exact)]
        private = not any(exact for _, exact in every)
        if all(each == scope or (private and each.group == scope.group) for each, _ in every):
            history, answered = history.answering(scope, exact=exact), every
        else:
            with pytest.raises(RefusedError, match="consent"):
                history.answering(scope, exact=exact)


def test_consent_is_for_one_scope():
    history = History.empty().answering(SCOPES[0], exact=True).consenting(SCOPES[1])
    assert history.answering(SCOPES[1], exact=True) == history
    for other in (SCOPES[0], SCOPES[2], SCOPES[3]):
        with pytest.raises(RefusedError, match="consent"):
            history.answering(other, exact=False)


def test_only_different_exact_runs_are_counted():
    history = History.empty()
    for job in ("one", "two", "one"):
        history = history.considering(job, most=2)
    with pytest.raises(RefusedError, match="max_exact_runs"):
        history.considering("three", most=2)
