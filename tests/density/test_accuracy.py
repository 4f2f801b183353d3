"""The accuracy that the docs promise, on public data."""

import pytest

import veilmine as vm
from benchmarks import accuracy

pytestmark = pytest.mark.usefixtures("shared_data")


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("Adult's nine text columns", 0.98),
        ("mushrooms", 0.99),
        ("nursery", 0.98),
        ("skin, binned", 0.98),
        ("poker", 0.94),
        ("groceries", 0.93),
        ("chess", 0.97),
    ],
)
def test_itemsets_match_exact_mining(name, least):
    assert accuracy.mined_f1(name) >= least


@pytest.mark.parametrize(("name", "least"), [("nltcs", -6.02), ("msnbc", -6.05), ("plants", -12.6)])
def test_held_out_rows_are_likely(name, least):
    assert accuracy.log_likelihood(name) >= least


def test_sorted_updated_and_merged_rows_lose_little():
    assert accuracy.adult_f1(accuracy.sorted_adult()) >= 0.96
    assert accuracy.adult_f1(accuracy.updated_adult(4)) >= 0.97
    assert accuracy.adult_f1(accuracy.merged_adult(4)) >= 0.97


def test_conditional_queries_match_the_rows():
    assert accuracy.query_error(60) <= 0.01


def test_the_past_fades_after_five_half_lives():
    assert accuracy.drift_error() <= 0.04


def test_online_retail_works_as_it_is(shared_data):
    path = shared_data / "baskets" / "online_retail_2010-12-01.csv"
    reading = {"basket_id": "InvoiceNo", "item": "StockCode"}
    found, true = (
        vm.frequent_itemsets(path, top=1, method=m, **reading) for m in ("ison", "apriori")
    )
    assert found.rows == true.rows == 143
    assert found[0].support == pytest.approx(true[0].support, abs=0.01)
