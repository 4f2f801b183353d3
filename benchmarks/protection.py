"""What protection costs on Adult's nine text columns: F1 at support 0.01 against t and epsilon.

Writes docs/images/protection.png.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

import veilmine as vm
from benchmarks.datasets import ADULT, NINE, exact, f1, supports
from benchmarks.measuring import table, veilmine

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "protection.png"
TS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
EPSILONS = (0.1, 0.3, 1, 3, 10)


def closeness() -> list[tuple[float, float, float, float]]:
    """For each t: the audited t, and F1 of all itemsets and of those without occupation."""
    model, found = vm.learn(ADULT, columns=NINE), []
    true = [exact(ADULT, 0.01, columns=NINE, drop=drop) for drop in ([], ["occupation"])]
    for t in TS:
        release = vm.protect(model, sensitive="occupation", t=t)
        mined = [supports(release, 0.01, drop=drop) for drop in ([], ["occupation"])]
        found.append((t, vm.audit(release)["t"], *map(f1, mined, true)))
    return found


def noise(folder: Path, runs: int) -> list[tuple[float, float, float]]:
    """For each epsilon: the median F1, and the median seconds of `veilmine learn`."""
    release, asked = (
        folder / "release.vmine",
        ["--columns", ",".join(NINE), "--privacy-unit", "row"],
    )
    true, found = exact(ADULT, 0.01, columns=NINE), []
    for epsilon in EPSILONS:
        scores, times = [], []
        for _ in range(runs):
            run = veilmine("learn", ADULT, *asked, "--epsilon", epsilon, "-o", release)
            times.append(run.seconds)
            scores.append(f1(supports(release, 0.01), true))
        found.append((epsilon, median(scores), median(times)))
    return found


def main(quick: bool) -> None:
    by_t = closeness()
    header = ["t", "Audited t", "F1", "F1 without occupation"]
    table("t-closeness", header, ([t, *(f"{x:.3f}" for x in rest)] for t, *rest in by_t))
    with tempfile.TemporaryDirectory() as folder:
        by_epsilon = noise(Path(folder), 1 if quick else 3)
    rows = ((epsilon, f"{score:.3f}", f"{seconds:.1f}") for epsilon, score, seconds in by_epsilon)
    table("Differential privacy, delta 1e-9", ["Epsilon", "F1", "Seconds"], rows)
    if quick:
        return
    figure = Figure(figsize=(8, 3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.plot(TS, [row[2] for row in by_t], "o-", label="all itemsets")
    left.plot(TS, [row[3] for row in by_t], "s--", label="without occupation")
    left.set(xlabel="t", ylabel="F1 at support 0.01", title="t-closeness of occupation")
    left.legend(loc="lower right")
    right.semilogx(EPSILONS, [row[1] for row in by_epsilon], "o-")
    right.set(xlabel="epsilon", title="Differential privacy")
    right.set_xticks(EPSILONS, map(str, EPSILONS))
    for axes in (left, right):
        axes.grid(alpha=0.3)
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    main("--quick" in sys.argv)
