import pytest

from tests.itemsets import naive
from veilmine.density.model import learn


@pytest.fixture(scope="session")
def table():
    return naive.related_table(4000)


@pytest.fixture(scope="session")
def model(table):
    return learn(table)
