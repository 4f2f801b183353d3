import numpy as np
import pytest

import veilmine as vm
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.errors import InputError
from veilmine.federation.jobs import release
from veilmine.federation.jobs.rows.private import is_shared, read_bounded
from veilmine.federation.runs.noisy_job import PooledSums
from veilmine.federation.store.datasets import Dataset
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.baskets.queries import HeldHistogram
from veilmine.series.fixed.source import read_fixed_series


@pytest.fixture
def shared(tmp_path):
    def make(text, person=None, **reading):
        (file := tmp_path / "rows.csv").write_text(text)
        described = {"variable": "rows", "unit": None, "allow_exact_counts": False}
        return Dataset.of("rows", file, reading, person=person, **described)

    return make


def schema_of(*names, values=("yes", "no")):
    return {"fields": [{"name": name, "constraints": {"enum": list(values)}} for name in names]}


def read(dataset, schema):
    return read_bounded(dataset, schema, public_domain(read_schema(schema), ReadOptions()), 1).rows


@pytest.mark.parametrize("guess", [("ada", "copd"), ("ada", "flu")], ids=["right", "wrong"])
def test_a_run_cannot_test_for_a_row_by_asking_for_it_as_columns(shared, guess):
    dataset = shared("name,diagnosis\nbo,flu\nada,copd\ncy,flu\n")
    with pytest.raises(InputError, match="No column 'ada'"):
        read(dataset, schema_of(*guess))


def test_a_run_cannot_read_whole_lines_past_a_dropped_column(shared):
    dataset = shared("smoker,hiv\nyes,no\n", drop=["hiv"])
    with pytest.raises(InputError, match="No column 'smoker,hiv'"):
        read(dataset, schema_of("smoker,hiv", values=["yes,no"]))


def test_the_header_is_found_below_a_title(shared):
    with_title = shared("Ward 7\n\nsmoker;hiv\nyes;no\nyes;no\nno;no\n")
    assert with_title.header == ("smoker", "hiv")
    assert read(with_title, schema_of("smoker")).weights.sum() == 3


@pytest.mark.parametrize("guess", ["3.5", "9.5"], ids=["right", "wrong"])
def test_a_run_cannot_test_for_a_reading_by_asking_for_it_as_a_column(shared, guess):
    dataset = shared("load\n1.5\n3.5\n2.5\n")
    with pytest.raises(InputError, match="Unknown column"):
        read_fixed_series(dataset.paths(), dataset.series_options({"value": guess}), by_clock=False)


def test_no_spelling_of_a_withheld_column_is_shared(shared):
    dataset = shared("Who,hiv,age\n1,no,3\n", person="Who", drop=["hiv", "HIV", "who"])
    assert [is_shared(name, dataset) for name in ("Hiv", "WHO", "Age")] == [False, False, True]


def test_no_exact_run_learns_the_column_of_persons(share):
    sites, files = share(allow_exact_counts=True)
    sites[1].share("rows", files[1], allow_exact_counts=True, person="who")
    with pytest.raises(vm.RefusedError, match="does not share 'who'"):
        sites[0].learn("rows", schema=schema_of("who", values=[f"p{n}" for n in range(2000)]))


def test_classes_that_do_not_rise_are_refused(serve, monkeypatch):
    sites = serve(3)
    for site in sites:
        (file := site.card.with_name("baskets.csv")).write_text("a,b\na\n")
        site.share("shop", file, baskets=True)
    query = HeldHistogram(np.array([[0], [1]], np.int32), np.array([2, 1]))
    monkeypatch.setattr(release, "_learn", lambda run, *_: PooledSums(run).measure(query, 1))
    with pytest.raises(vm.RefusedError, match="does not fit"):
        sites[0].learn("shop", schema=schema_of("item", values="ab"), epsilon=1)
