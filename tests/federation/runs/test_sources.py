import pytest

import veilmine as vm
from tests.io.private import CodedRows
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain
from veilmine.errors import InputError
from veilmine.federation.options import ShareSpec
from veilmine.federation.runs.shared_rows import SharedRows
from veilmine.federation.store.policy import PolicyError
from veilmine.federation.store.sharing import new_dataset
from veilmine.guarantee.provenance import Period
from veilmine.io.options import ReadOptions


@pytest.fixture
def shared(tmp_path):
    def make(text, person=None, **reading):
        (file := tmp_path / "rows.csv").write_text(text)
        return new_dataset("rows", file, ShareSpec(person=person, **reading), ())

    return make


def schema_of(*names, values=("yes", "no")):
    return {"fields": [{"name": name, "constraints": {"enum": list(values)}} for name in names]}


def read(dataset, schema):
    domain = public_domain(read_schema(schema), ReadOptions())
    source = SharedRows(dataset, domain.names, schema).private()
    return CodedRows(domain, schema, 1).apply(source).rows


@pytest.mark.parametrize("guess", [("ada", "copd"), ("ada", "flu")], ids=["right", "wrong"])
@pytest.mark.parametrize("then", ["name,diagnosis\n", ""], ids=["header", "empty when shared"])
def test_a_run_cannot_test_for_a_row_by_asking_for_it_as_columns(shared, tmp_path, guess, then):
    dataset = shared(then, privacy_unit="row")
    (tmp_path / "rows.csv").write_text("name,diagnosis\nbo,flu\nada,copd\ncy,flu\n")
    assert read(dataset, schema_of("diagnosis")).weights.sum() == 3
    with pytest.raises(InputError, match="'ada'"):
        read(dataset, schema_of(*guess))


def test_a_run_cannot_move_a_basket_to_another_period(shared):
    lines = "order,day,item\n1,2024-01-31,tea\n1,2024-02-01,jam\n"
    dataset = shared(lines, basket_id="order", item="item", privacy_unit="basket")
    schema = schema_of("item") | {"missingValues": ["2024-01-31"]}
    months = map(Period.parse, ["day=2024-01,2024-02", "day=2024-02,2024-03"])
    sources = (SharedRows(dataset, (), schema, month).private() for month in months)
    assert [sum(map(len, each.data)) for each in sources] == [1, 0]


def test_a_refusal_does_not_tell_whether_an_empty_file_has_gained_a_row(shared, tmp_path):
    dataset, said = shared(""), set()
    for text in ("", "ward\na\n"):
        (tmp_path / "rows.csv").write_text(text)
        with pytest.raises(PolicyError) as refusal:
            dataset.check_kind("table")
            dataset.check_unit("row")
        said.add(str(refusal.value))
    assert len(said) == 1


def test_a_run_cannot_read_whole_lines_past_a_dropped_column(shared):
    dataset = shared("smoker,hiv\nyes,no\n", drop=["hiv"])
    with pytest.raises(InputError, match="'smoker,hiv'"):
        read(dataset, schema_of("smoker,hiv", values=["yes,no"]))


def test_the_header_is_found_below_a_title(shared):
    with_title = shared("Ward 7\n\nsmoker;hiv\nyes;no\nyes;no\nno;no\n")
    assert with_title.header == ("smoker", "hiv")
    assert read(with_title, schema_of("smoker")).weights.sum() == 3


def test_only_the_noisy_votes_of_a_run_say_how_a_site_reads_its_rows(shared):
    with pytest.warns(vm.VeilmineWarning, match="date.order.*dmy"):
        dataset = shared("seen;dose;ward\n" + "13/02/2024;1,5;a\n03/08/2024;2,25;b\n" * 12)
    poll = SharedRows(dataset, ["dose", "seen"]).poll()

    def second_row(sigma):
        return next(iter(poll.settled(poll.tallies, sigma).data)).to_pylist()[1]

    assert second_row(1) == {"dose": "2.25", "seen": "2024-08-03"}
    assert second_row(100) == {"dose": "2.25", "seen": "03/08/2024"}


def test_what_is_shared_is_the_same_however_the_rows_are_written(shared):
    rows = ["13/02/2024;1,5", "02/13/2024;1.5", "2024-02-13;1"]
    first, *others = (shared("seen;dose;ward\n" + f"{row};a\n" * 3000) for row in rows)
    assert others == [first, first]


def test_one_hot_baskets_that_are_too_few_to_be_known_under_noise_are_refused(shared):
    assert shared("tea,jam\n" + "1,0\n0,1\n" * 500, baskets=True).kind == "baskets"
    with pytest.raises(InputError, match="too few baskets"):
        shared("tea,jam\n" + "1,0\n0,1\n" * 50, baskets=True)


def test_no_spelling_of_a_withheld_column_is_shared(shared):
    dataset = shared("Who,hiv,age\n1,no,3\n", person="Who", drop=["hiv", "HIV", "who"])
    assert [dataset.shares(name) for name in ("Hiv", "WHO", "Age")] == [False, False, True]


def test_no_exact_run_learns_the_column_of_persons(share):
    sites, files = share(allow_exact_counts=True)
    sites[1].share("rows", files[1], allow_exact_counts=True, person="who")
    with pytest.raises(vm.RefusedError, match="does not share 'who'"):
        sites[0].learn("rows", schema=schema_of("who", values=[f"p{n}" for n in range(2000)]))
