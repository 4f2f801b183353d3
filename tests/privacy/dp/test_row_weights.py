"""`--row-weight` under differential privacy."""

import numpy as np
import pandas as pd
import pytest

import veilmine as vm
from tests.privacy.dp.test_release import SCHEMA, TABLE, assert_private, few_particles  # noqa: F401

BOUNDED = {
    "fields": [*SCHEMA["fields"], {"name": "w", "constraints": {"minimum": 0, "maximum": 8}}]
}
DATA = TABLE.assign(w=np.where(TABLE.c0 == "v0", "7.5", "2"))
OPTIONS = {"schema": BOUNDED, "row_weight": "w"}


def rows(weights):
    return pd.DataFrame([["v0", "v1", "v2", each] for each in weights], columns=DATA.columns)


def test_one_row_is_bounded_whatever_its_weight(tmp_path):
    assert_private(DATA, pd.concat([rows(["1e12"]), DATA]), tmp_path, **OPTIONS)


def test_one_person_is_bounded_whatever_their_weights(tmp_path, recwarn):
    people = DATA.assign(who=[f"p{n // 2}" for n in range(len(DATA))])
    heavy = rows(["1e9"] * 200 + ["-1e9", "inf", "heavy", None]).assign(who="heavy")
    options = {**OPTIONS, "person": "who", "max_rows": 3}
    assert_private(people, pd.concat([people, heavy]), tmp_path, **options)
    assert not [each for each in recwarn if each.category is vm.VeilmineWarning]


def test_figures_are_weighted_and_bad_weights_count_nothing():
    data, weights = pd.concat([DATA, rows(["-5", "heavy", None] * 300)]), DATA.w.astype(float)
    expected = np.average(DATA.c0 == "v0", weights=weights)
    release = vm.learn(data, epsilon=100, **OPTIONS)
    assert release.columns == ("c0", "c1", "c2")
    assert release.probability("c0=v0") == pytest.approx(expected, abs=0.02)
    assert release.rows == pytest.approx(weights.sum() / 8, abs=20)
    again = vm.confirm(vm.frequent_itemsets(release, max_len=1), data, epsilon=100, **OPTIONS)
    assert dict(again)["c0=v0",] == pytest.approx(expected, abs=0.01)
    assert again.guarantee["max_weight"] == release.guarantee["max_weight"] == 8


def test_no_maximum_is_refused():
    with pytest.raises(vm.InputError, match="needs a public bound"):
        vm.learn(TABLE.assign(w=1), epsilon=1, schema=SCHEMA, row_weight="w")
