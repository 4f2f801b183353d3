import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import veilmine as vm
from veilmine.data.loading import encode_weighted
from veilmine.io.options import ReadOptions
from veilmine.io.times.scales import Scale

pytestmark = pytest.mark.filterwarnings("ignore:This draft")

DAYS = [dt.date(2021, 1, 1) + dt.timedelta(n) for n in range(365)]
DRUGS = ["old" if day.month < 7 else "new" for day in DAYS]
QUARTERS = {
    "[-inf,2021-04-01)": 90,
    "[2021-04-01,2021-07-01)": 91,
    "[2021-07-01,2021-10-01)": 92,
    "[2021-10-01,inf)": 92,
}


def counts(data, **reading):
    domain, rows, _ = encode_weighted(data, ReadOptions(**reading))
    column = domain.columns[0]
    return dict(zip(column.labels, rows.totals()[1 : column.size].tolist(), strict=True))


def written(pattern, days=DAYS):
    return [day.strftime(pattern) for day in days]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(DAYS),
        np.array(DAYS, "M8[ns]"),
        *map(
            written, ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%FT09:30+02:00"]
        ),
    ],
)
def test_dates_give_the_same_ranges_however_they_are_written(cells):
    assert counts({"visit": cells}, bins=4) == QUARTERS


@pytest.mark.parametrize(
    ("cells", "cut", "below"),
    [
        (np.arange(100).astype("m8[h]").astype("m8[s]"), "2d", 48),
        ([f"PT{n}H" for n in range(100)], "2d", 48),
        ([f"{n}:00:00" for n in range(100)], "2d", 48),
        ([str(dt.timedelta(hours=n)) for n in range(100)], "2d", 48),
        ([f"{n // 4:02}:{n % 4 * 15:02}" for n in range(96)], "08:30", 34),
        ([dt.time(n // 4, n % 4 * 15) for n in range(96)], "08:30", 34),
        ([f"{2010 + n // 12}-{n % 12 + 1:02}" for n in range(60)], "2011-03", 14),
    ],
)
def test_cuts_are_written_like_the_values(cells, cut, below):
    found = counts({"t": cells}, cuts={"t": [cut]})
    assert found == {f"[-inf,{cut})": below, f"[{cut},inf)": len(cells) - below}


def test_a_bare_year_is_no_cut_of_dates():
    with pytest.raises(vm.InputError, match="as in 2021-03-01"):
        counts({"visit": DAYS}, cuts={"visit": [2021]})


def test_an_unclear_order_is_named():
    days = [day for day in DAYS if day.day <= 12]
    with pytest.warns(UserWarning) as caught:
        counts({"drug": ["a"] * len(days), "visit": written("%d/%m/%Y", days)})
    assert any("day or the month" in str(each.message) for each in caught)


def test_codes_that_resemble_months_stay_labels():
    assert "2345-7" in counts({"test": [f"{2345 + n}-7" for n in range(30)] * 20})


@pytest.fixture(scope="module")
def table():
    return {"visit": written("%d/%m/%Y") * 4, "drug": DRUGS * 4}


def test_a_saved_model_is_asked_sampled_and_updated_in_dates(table, tmp_path):
    vm.learn(table, bins=4).save(tmp_path / "m.vmine")
    model = vm.load(tmp_path / "m.vmine")
    assert model.probability("visit<=2021-01-31") == pytest.approx(31 / 365, abs=0.005)
    assert model.probability("drug=new", given="visit>=2021-07-01") > 0.98
    drawn = model.sample(200, given="visit=[2021-02-10,2021-02-12]")["visit"]
    assert {str(day)[:10] for day in drawn} == {"2021-02-10", "2021-02-11", "2021-02-12"}
    model.learn_many({"visit": ["01/02/2021"] * 100, "drug": ["old"] * 100})
    assert model.probability("visit<2021-04-01") == pytest.approx(460 / 1560, abs=0.01)


def test_confirm_counts_ranges_of_dates(table):
    found = vm.frequent_itemsets(
        table, bins=4, method="apriori", with_items="visit=[2021-04-01,2021-07-01)"
    )
    supports = vm.confirm(found, table).to_pandas()["support"].tolist()
    assert supports == pytest.approx([91 / 365] * 2)


def test_a_draft_reads_the_same_in_a_private_run(table):
    draft = vm.draft_schema(table, bins=4)
    field = draft["fields"][0]
    assert field["type"] == "date"
    assert field["constraints"] == {"minimum": "2021-01-01", "maximum": "2021-12-31"}
    release = vm.learn(table, schema={"fields": draft["fields"]}, epsilon=20)
    assert release.probability("visit<2021-07-01") == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("seconds", [0, 0.25, 90, -3600, 14 * 86400])
def test_a_duration_reads_back(seconds):
    assert Scale("duration").number(Scale("duration").text(seconds)) == seconds


def test_the_stored_sample_keeps_its_answers():
    model = vm.load(Path(__file__).parents[1] / "samples" / "dates-and-codes-2.vmine")
    assert model.probability("visit<2021-04-01") == pytest.approx(90 / 365, abs=0.005)
    assert model.probability("code=(other)") == pytest.approx(0.4, abs=0.005)


def test_an_update_may_write_its_dates_in_another_way():
    model = vm.learn({"visit": DAYS, "drug": DRUGS}, bins=4, buffer_rows=365)
    model.learn_many({"visit": written("%m/%d/%Y"), "drug": DRUGS})
    assert model.probability("visit<2021-04-01") == pytest.approx(90 / 365, abs=0.005)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_durations_in_a_file_get_no_warning_of_units(tmp_path):
    (path := tmp_path / "t.csv").write_text("wait\n" + "".join(f"{n} min\n" for n in range(100)))
    assert counts(path, cuts={"wait": ["1h"]}) == {"[-inf,1h)": 60, "[1h,inf)": 40}
