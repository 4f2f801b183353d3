"""How close the density comes to the data, with default settings. Models go through a file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import ADULT, FOLDER, NINE, adult_nine, exact, f1, supports
from benchmarks.measuring import table

MINED = {
    "Adult's nine text columns": ("tables/adult.csv.gz", 0.01, {"columns": NINE}),
    "mushrooms": ("tables/mushrooms.csv.gz", 0.2, {}),
    "nursery": ("tables/nursery.data.gz", 0.01, {"header": False}),
    "skin, binned": ("tables/Skin_NonSkin.txt.gz", 0.01, {}),
    "poker": ("tables/poker-hand-training-true.data.gz", 0.01, {"header": False}),
    "groceries": ("baskets/groceries.csv.gz", 0.01, {"baskets": True}),
    "chess": ("baskets/chess.dat.gz", 0.8, {"baskets": True}),
    "retail": ("baskets/retail.dat.gz", 0.005, {"baskets": True}),
}
SCORED = ("nltcs", "msnbc", "plants")


def stored(model: vm.Model) -> tuple[vm.Model, int]:
    """The model as a file gives it back, and the size of that file."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.vmine")
        return vm.load(path), path.stat().st_size


def mined_f1(name: str) -> float:
    file, support, reading = MINED[name]
    model, _ = stored(vm.learn(FOLDER / file, **reading))
    return f1(supports(model, support), exact(FOLDER / file, support, **reading))


def log_likelihood(name: str) -> float:
    train, test = (next(FOLDER.glob(f"density/{name}.{part}.data*")) for part in ("train", "test"))
    return float(vm.learn(train, header=False).score_samples(test, header=False).mean())


def adult_f1(model: vm.Model) -> float:
    return f1(supports(stored(model)[0], 0.01), exact(ADULT, 0.01, columns=NINE))


def sorted_adult() -> vm.Model:
    return vm.learn(adult_nine().sort_values("occupation", kind="stable"), buffer_rows=10_000)


def adult_parts(count: int) -> list[pd.DataFrame]:
    rows = adult_nine()
    return [rows.iloc[part] for part in np.array_split(np.arange(len(rows)), count)]


def updated_adult(count: int) -> vm.Model:
    model = None
    for part in adult_parts(count):
        model, _ = stored(vm.learn(part, update=model))
    return model


def merged_adult(count: int) -> vm.Model:
    return vm.merge([vm.learn(part) for part in adult_parts(count)])


def query_error(queries: int = 300) -> float:
    """The mean error of P(item | one to three items), where those cover 2% of the rows or more."""
    rows, rng = adult_nine(), np.random.default_rng(0)
    model, errors = vm.learn(rows), []
    while len(errors) < queries:
        asked, *known = rng.choice(NINE, rng.integers(2, 5), replace=False).tolist()
        row = rows.iloc[rng.integers(len(rows))]
        matching = rows[asked][(rows[known] == row[known]).all(axis=1)]
        if len(matching) >= 0.02 * len(rows):
            estimate = model.probability({asked: row[asked]}, given=row[known].to_dict())
            errors.append(abs(estimate - (matching == row[asked]).mean()))
    return float(np.mean(errors))


def drift_error(half_life: int = 4000) -> float:
    """The largest error of a support of one or two items, after men give way to women."""
    rows = adult_nine()
    old = rows[rows["gender"] == "Male"]
    new = rows[rows["gender"] == "Female"].sample(5 * half_life, replace=True, random_state=0)
    found = supports(vm.learn(pd.concat([old, new]), half_life=half_life), 0.001, max_len=2)
    true = exact(new, 0.001, max_len=2)
    return max(abs(found.get(items, 0) - true.get(items, 0)) for items in {*found, *true})


def streams() -> Iterator[tuple[str, Any]]:
    yield "Sorted by occupation, buffers of 10,000 rows: F1", f"{adult_f1(sorted_adult()):.3f}"
    yield "Four parts, by update: F1", f"{adult_f1(updated_adult(4)):.3f}"
    yield "Four parts, by merge: F1", f"{adult_f1(merged_adult(4)):.3f}"
    many = updated_adult(100)
    yield "100 updates: F1", f"{adult_f1(many):.3f}"
    ratio = stored(many)[1] / stored(vm.learn(adult_nine()))[1]
    yield "100 updates: file size, against one learned at once", f"{ratio:.2f}"
    yield "Five half-lives after a change: largest error of a support", f"{drift_error():.3f}"
    yield "Conditional queries: mean error", f"{query_error():.4f}"


def main() -> None:
    rows = ((name, MINED[name][1], f"{mined_f1(name):.3f}") for name in MINED)
    table("Itemsets against exact mining", ["Data", "Support", "F1"], rows)
    scores = ((name, f"{log_likelihood(name):.3f}") for name in SCORED)
    table("Held-out log-likelihood", ["Data", "Nats a row"], scores)
    table("Streams and queries on Adult's nine text columns", ["Case", "Result"], streams())


if __name__ == "__main__":
    main()
