import pytest

import veilmine as vm
from tests.io.private import CodedRows
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.errors import InputError
from veilmine.federation.runs.sources import table_source
from veilmine.federation.store.datasets import Dataset
from veilmine.io.options import ReadOptions


@pytest.fixture
def shared(tmp_path):
    def make(text, person=None, **reading):
        (file := tmp_path / "rows.csv").write_text(text)
        described = {"variable": "rows", "unit": None, "allow_exact_counts": False}
        return Dataset.of("rows", file, reading, person=person, **described).settled(())

    return make


def schema_of(*names, values=("yes", "no")):
    return {"fields": [{"name": name, "constraints": {"enum": list(values)}} for name in names]}


def read(dataset, schema):
    domain = public_domain(read_schema(schema), ReadOptions())
    source = table_source(dataset, domain.names, schema, private=True)
    return CodedRows(domain, schema, 1).apply(source).rows


@pytest.mark.parametrize("guess", [("ada", "copd"), ("ada", "flu")], ids=["right", "wrong"])
def test_a_run_cannot_test_for_a_row_by_asking_for_it_as_columns(shared, guess):
    dataset = shared("name,diagnosis\nbo,flu\nada,copd\ncy,flu\n")
    with pytest.raises(InputError, match="'ada'"):
        read(dataset, schema_of(*guess))


def test_a_run_cannot_read_whole_lines_past_a_dropped_column(shared):
    dataset = shared("smoker,hiv\nyes,no\n", drop=["hiv"])
    with pytest.raises(InputError, match="'smoker,hiv'"):
        read(dataset, schema_of("smoker,hiv", values=["yes,no"]))


def test_the_header_is_found_below_a_title(shared):
    with_title = shared("Ward 7\n\nsmoker;hiv\nyes;no\nyes;no\nno;no\n")
    assert with_title.header == ("smoker", "hiv")
    assert read(with_title, schema_of("smoker")).weights.sum() == 3


def test_a_private_run_reads_by_the_layout_that_the_rows_voted_for_at_share(shared):
    dataset = shared("seen;dose;ward\n" + "13/02/2024;1,5;a\n03/08/2024;2,25;b\n" * 12)
    source = table_source(dataset, ["dose", "seen"], None, private=True)
    assert next(iter(source.data)).to_pylist()[1] == {"dose": "2.25", "seen": "2024-08-03"}


def test_no_spelling_of_a_withheld_column_is_shared(shared):
    dataset = shared("Who,hiv,age\n1,no,3\n", person="Who", drop=["hiv", "HIV", "who"])
    assert [dataset.shares(name) for name in ("Hiv", "WHO", "Age")] == [False, False, True]


def test_no_exact_run_learns_the_column_of_persons(share):
    sites, files = share(allow_exact_counts=True)
    sites[1].share("rows", files[1], allow_exact_counts=True, person="who")
    with pytest.raises(vm.RefusedError, match="does not share 'who'"):
        sites[0].learn("rows", schema=schema_of("who", values=[f"p{n}" for n in range(2000)]))
