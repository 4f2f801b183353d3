import warnings

import pytest

from veilmine.errors import VeilmineWarning


@pytest.fixture(autouse=True)
def quiet_notes():
    """The tests read a result's notes, which are also issued as warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VeilmineWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield
