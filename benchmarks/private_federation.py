"""Private runs at epsilon 1 among real site processes on loopback that hold unlike data.

Adult is split by occupation and has no schema. Retail is split by the size of a basket, and
households by how much they use.
Figures are medians over the runs. Times are of the whole command, with the other sites already
served. Bytes are those of signed frames, from the sites' logs.
"""

import argparse
import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import adult_nine, exact, f1, supports
from benchmarks.federation import federation
from benchmarks.measuring import table, veilmine
from benchmarks.private_baskets import baskets_of
from benchmarks.private_shapes import DATA, Days

Scores = dict[str, float]


@dataclass(frozen=True)
class Case:
    """The text of each site's file, how it is read, what is run on it, and the result's scores."""

    parts: list[str]
    reading: dict[str, Any]
    command: list[object]
    score: Callable[[Path], Scores]
    categories: dict[str, list[str]] | None = None


def adult(sites: int, *, drawn: bool = False) -> Case:
    """If the rows are `drawn` from the file, it is the population that intervals should cover."""
    whole = adult_nine()
    rows = whole.sample(frac=1, replace=True, random_state=0) if drawn else whole
    categories = {name: sorted(whole[name].unique()) for name in whole}
    parts = (rows[rows.occupation.isin(categories["occupation"][n::sites])] for n in range(sites))
    true = exact(whole, 0.01)

    @cache
    def holders(item: str) -> np.ndarray:
        name, _, value = item.partition("=")
        return (whole[name] == value).to_numpy()

    def support(items: frozenset[str]) -> float:
        return true.get(items) or np.logical_and.reduce([*map(holders, items)]).mean()

    def score(release: Path) -> Scores:
        if not drawn:
            return {"F1 at 0.01": f1(supports(release, 0.01), true)}
        found = vm.frequent_itemsets(release, min_support=0.01, intervals=True).to_pandas()
        covered = found.itemsets.map(support).between(found.support_low, found.support_high)
        return {"intervals that cover": covered.mean()}

    return Case([part.to_csv(index=False) for part in parts], {}, ["learn"], score)


def retail(sites: int) -> Case:
    baskets = sorted(baskets_of("retail"), key=len)
    lines = np.array([",".join(basket) + "\n" for basket in baskets], object)
    true = exact(baskets, 0.005)
    return Case(
        ["".join(part) for part in np.array_split(lines, sites)],
        {"baskets": True},
        ["learn"],
        lambda release: {"F1 at 0.005": f1(supports(release, 0.005), true)},
        {"item": sorted({item for basket in baskets for item in basket})},
    )


def swiss(sites: int) -> Case:
    days, rows = Days("Swiss households"), pd.read_csv(DATA["Swiss households"][0])
    by_use = rows.groupby("household").kwh.sum().sort_values().index
    parts = (rows[rows.household.isin(ids)] for ids in np.array_split(by_use, sites))

    def score(result: Path) -> Scores:
        forms = [each["form"] for each in json.loads(result.read_text())["patterns"]]
        about_mean, about_zero = days.explained(np.array(forms))
        return {"of k-means, about the mean day": about_mean, "about 0": about_zero}

    return Case(
        [part.to_csv(index=False) for part in parts],
        {"series_id": "household", "time": "time", "value": "kwh"},
        ["shapes", "--window", "1d", "--top", 5, "--privacy-unit", "series"],
        score,
    )


CASES: dict[str, Callable[[int], Case]] = {
    "adult": adult,
    "adult-drawn": lambda sites: adult(sites, drawn=True),
    "retail": retail,
    "swiss": swiss,
}


def allow(site: vm.Site, runs: int) -> None:
    policy = site.card.with_name("site.toml")
    text = policy.read_text().replace("allow_shared_noise = false", "allow_shared_noise = true")
    policy.write_text(text.replace("total_epsilon = 3.0", f"total_epsilon = {10.0 * runs}"))


def measure(
    name: str, sites: list[vm.Site], noises: list[str], runs: int, folder: Path
) -> Iterator[list[object]]:
    case = CASES[name](len(sites))
    files = [folder / f"{site.name}.csv" for site in sites]
    for site, file, part in zip(sites, files, case.parts, strict=True):
        file.write_text(part)
        site.share(name, file, **case.reading)
    kind, *options = case.command
    result = folder / ("release.vmine" if kind == "learn" else "shapes.json")
    options += ["--epsilon", 1, "--delta", 1e-9, "-o", result]
    if case.categories:
        fields = [{"name": n, "constraints": {"enum": each}} for n, each in case.categories.items()]
        (schema := folder / "schema.json").write_text(json.dumps({"fields": fields}))
        options += ["--schema", schema]
    alone = None
    if name == "adult":
        alone = veilmine(kind, *files, *options, "--privacy-unit", "row", runs=runs).seconds
    for noise in noises:
        line = ["federate", kind, sites[0].card.parent, name, *options, "--timeout", 600]
        times, sent, scores = [], [], []
        for _ in range(runs):
            times.append(veilmine(*line, *["--shared-noise"] * (noise == "shared")).seconds)
            first, *others = (site.log()[-1]["bytes_sent"] for site in sites)
            sent.append((first, max(others)))
            scores.append(case.score(result))
        medians = [f"{key}: {median(each[key] for each in scores):.3f}" for key in scores[0]]
        taken = f"{median(times):.1f}", f"{median(times) / alone:.2f}" if alone else ""
        traffic = (f"{each:,.0f}" for each in np.median(sent, axis=0))
        yield [name, len(sites), noise, "; ".join(medians), *taken, *traffic]


def lines(names: list[str], counts: list[int], noises: list[str], runs: int) -> Iterator[list[Any]]:
    for count in counts:
        with federation(count) as sites:
            for site in sites:
                allow(site, runs)
            for name in names:
                with tempfile.TemporaryDirectory() as folder:
                    yield from measure(name, sites, noises, runs, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one run on Adult with three sites")
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--sites", action="append", type=int, choices=range(3, 16), metavar="N")
    parser.add_argument("--noise", action="append", choices=["full", "shared"])
    parser.add_argument("--runs", type=int, default=3)
    asked = parser.parse_args()
    if asked.runs < 1:
        parser.error("--runs must be at least 1.")
    runs, most = (1, 1) if asked.quick else (asked.runs, None)
    chosen = asked.only or list(CASES)[:most], asked.sites or [3, 10][:most]
    warnings.simplefilter("ignore", vm.VeilmineWarning)
    header = ["Data", "Sites", "Noise", "Scores", "Seconds", "Against one machine"]
    table(
        f"Private runs across sites (median of {runs})",
        [*header, "Bytes, initiator", "Bytes, member"],
        lines(*chosen, asked.noise or ["full", "shared"], runs),
    )


if __name__ == "__main__":
    main()
