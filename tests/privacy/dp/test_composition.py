"""The cost of several runs, against a twin that works out what each single unit pays."""

import itertools
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine as vm
from tests.guarantee.test_privacy import private
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.provenance import Period, Unit
from veilmine.privacy.dp.composition import composed, pooled
from veilmine.privacy.dp.mechanisms import Spending

YEARS = range(2020, 2026)
ENDS = st.lists(st.sampled_from(YEARS), min_size=2, max_size=2, unique=True).map(sorted)
PERIODS = st.none() | st.builds(
    lambda column, ends: f"{column}={ends[0]},{ends[1]}", st.sampled_from(["in", "IN", "out"]), ENDS
)
RUNS = st.lists(st.tuples(st.sampled_from([0.3, 0.7, 1.0]), PERIODS), min_size=1, max_size=8)


def dearest_unit(runs, unit, within=None):
    """A row has one date in each column, and a person may have a row on every date."""

    def holds(period, row):
        return not period or period.start <= row[period.column.lower()] < period.end

    costs = [(Budget(e).limit.rho, period and Period.parse(period)) for e, period in runs]
    within = within and Period.parse(within)
    days = [datetime(year, 6, 1) for year in YEARS]
    rows = [{"in": one, "out": other} for one, other in itertools.product(days, days)]
    units = [rows] if unit == "person" else [[row] for row in rows if holds(within, row)]
    return max(
        sum(rho for rho, period in costs if any(holds(period, row) for row in own)) for own in units
    )


@given(RUNS, st.sampled_from(["row", "basket", "person"]))
@settings(max_examples=25)
def test_a_merged_release_costs_what_its_dearest_unit_pays(runs, unit):
    merged = pooled([private(epsilon, unit, period=period) for epsilon, period in runs])
    assert merged.rho == pytest.approx(dearest_unit(runs, unit))
    assert -1e-9 < merged.epsilon - Budget(1).epsilon_of(merged.rho) < 0.001


@pytest.mark.slow
@given(RUNS, st.sampled_from(["row", "person"]), PERIODS)
@settings(max_examples=15)
def test_a_ledger_refuses_just_the_runs_that_some_unit_cannot_pay(
    tmp_path_factory, runs, unit, asked
):
    ledger = vm.Ledger.create(tmp_path_factory.mktemp("l") / "l", epsilon=1.5, delta=1e-9)

    def pay(epsilon, period):
        period = period and Period.parse(period)
        run = Spending(Budget(epsilon), unit=Unit(unit), purpose="", ledger=ledger, period=period)
        run.pay()
        return run

    paid = []
    for run in runs:
        if dearest_unit([*paid, run], unit) <= Budget(1.5).limit.rho:
            paid.append(run)
            pay(*run)
        else:
            with pytest.raises(vm.RefusedError):
                pay(*run)
    shown = ledger.describe(period=asked)
    spent = Budget(1).epsilon_of(dearest_unit(paid, unit, asked))
    assert shown["epsilon_spent"] == pytest.approx(spent, rel=1e-5)
    with pytest.raises(vm.RefusedError):
        pay(shown["epsilon_left"] * 1.02, asked)
    assert pay(shown["epsilon_left"], asked).limit.delta > 0


def test_months_cost_a_row_one_month():
    year = pooled([private(period=f"day=2024-0{n},2024-0{n + 1}") for n in range(1, 5)])
    assert (year.epsilon, year.delta, len(year.runs)) == (1, 1e-9, 4)


def test_no_release_is_counted_twice_but_a_shared_schema_is_paid_once():
    schema = private(0.5, purpose="schema")
    one, two = composed(private(), schema), composed(private(), schema)
    assert pooled([one, two]).rho == pytest.approx(2 * private().rho + schema.rho)
    for releases in ([one, one], [pooled([one, two]), two]):
        with pytest.raises(vm.RefusedError, match="twice"):
            pooled(releases)


def test_figures_that_rest_on_several_units_protect_the_weakest():
    patient = private(0.1, "person", "patient")
    both = composed(patient, private(1000))
    assert both.unit == "row" and both.epsilon >= 1000 and "not meaningful" in both.summary
    assert composed(patient, private(1, "person", "Patient")).unit == "person"
    assert composed(patient, private(1, "person", "visit")).unit == "row"
    assert composed(patient, private(1)).rho == pytest.approx(private(1).rho + 4 * patient.rho)
    shared = replace(private(), noise="shared", max_colluders=1)
    assert "no two sites" in composed(private(), shared).summary


@pytest.mark.parametrize(("first", "then"), [("mdy", None), (None, "mdy"), ("dmy", "mdy")])
def test_periods_in_two_orders_of_dates_add_up(tmp_path, first, then):
    """01.02.2024 lies in January with the month first, and otherwise in February."""
    ledger = vm.Ledger.create(tmp_path / "l", epsilon=1, delta=1e-9)

    def pay(months, order):
        period = replace(Period.parse(f"day={months}"), order=order)
        Spending(Budget(1), unit=Unit("row"), purpose="", ledger=ledger, period=period).pay()

    pay("2024-01,2024-02", first)
    with pytest.raises(vm.RefusedError):
        pay("2024-02,2024-03", then)
    assert ledger.describe(period="day=2024-02,2024-03")["epsilon_left"] == 1
    pay("2024-02,2024-03", first)
