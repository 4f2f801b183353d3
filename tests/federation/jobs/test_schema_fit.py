import pytest

import veilmine as vm
from tests.federation.runs.test_refusals import logged
from tests.federation.sites import set_policy

SCHEMA = {
    "fields": [
        {"name": "scan", "constraints": {"enum": ["clear", "shadow"]}},
        {"name": "kg", "type": "number", "constraints": {"minimum": 30, "maximum": 200}},
    ]
}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("CLEAR,70", "40% of scan, such as 'CLEAR'"), ("clear,70000", "40% of kg, such as")],
)
def test_a_column_that_misses_the_schema_is_declined_and_logged_at_home(serve, row, cause):
    ann, bob, _ = sites = serve(3)
    for site in sites:
        rows = ["scan,kg", *["shadow,80"] * 60, *[row if site is bob else "clear,"] * 40]
        (file := site.card.with_name("rows.csv")).write_text("\n".join(rows))
        site.share("rows", file, allow_exact_counts=True)
    with pytest.raises(vm.RefusedError, match=r"bob declined.* Its log says why") as told:
        ann.learn("rows", schema=SCHEMA)
    assert logged(bob, cause) and "40%" not in str(told.value) + str(ann.log())
    set_policy(bob, max_outside_schema=0.4)
    assert ann.learn("rows", schema=SCHEMA).model.rows == 300
