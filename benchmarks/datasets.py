"""The public data sets, and how mined itemsets are scored on them."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

import veilmine as vm

FOLDER = Path(os.environ.get("VEILMINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
ADULT = FOLDER / "tables" / "adult.csv.gz"
NINE = [
    *("workclass", "education", "marital-status", "occupation", "relationship"),
    *("race", "gender", "native-country", "income"),
]


def adult_nine() -> pd.DataFrame:
    return pd.read_csv(ADULT, usecols=NINE, dtype=str, keep_default_na=False)


def supports(source: Any, min_support: float, **options: Any) -> dict[frozenset[str], float]:
    """Those of a model, unless the `options` name another method."""
    found = vm.frequent_itemsets(source, min_support=min_support, **{"method": "ison", **options})
    return {frozenset(items): support for items, support in found}


def exact(data: Any, min_support: float, **reading: Any) -> dict[frozenset[str], float]:
    return supports(data, min_support, method="apriori", **reading)


def f1(found: Any, true: Any) -> float:
    return 2 * len(set(found) & set(true)) / (len(found) + len(true))
