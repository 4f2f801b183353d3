"""The experiments of Geilke and Kramer's slides on ISON, with Veilmine's four miners.

    python benchmarks/slides.py [--only accuracy|closeness|timing] [--quick]

Each part prints Markdown tables and puts them, with its plots, into docs/evaluation.md. `--quick`
uses a hundredth of the generated rows and leaves the docs alone. The public tables are read from
VEILMINE_DATA, by default ../shared/data.
"""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import veilmine as vm
from veilmine._runtime.threads import thread_count
from veilmine.io.output.writing import save_result
from veilmine.itemsets.results.scores import Evaluation, score_against, timed
from veilmine.report.plots.evaluation import STYLES, TITLES, draw_measure

ROOT = Path(__file__).resolve().parents[1]
TABLES = Path(os.environ.get("VEILMINE_DATA", ROOT.parent / "shared" / "data")) / "tables"

SUPPORTS = (0.01, 0.02, 0.05, 0.1, 0.2)
WINDOWS = (100, 1_000, 10_000, 40_000)
# Moment's result depends on its last window alone, so it need not slide over millions of rows.
SLIDES = 10_000
ADULT_TEXT = (
    *("workclass", "education", "marital-status", "occupation", "relationship"),
    *("race", "gender", "native-country", "income"),
)


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    supports: Sequence[float] = SUPPORTS
    options: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    scratch: Path
    images: Path
    divisor: int

    def generated(self, batches: Iterable[object]) -> Path:
        save_result(path := self.scratch / "rows.parquet", lambda: batches, None, {})
        return path

    def save(self, figure: Figure, name: str) -> None:
        """With a palette, the file is a quarter of the size."""
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        picture = picture.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
        picture.save(self.images / f"{name}.png", optimize=True)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def tables(run: Run) -> Iterator[Table]:
    for length in (2, 4):
        for rows in (count // run.divisor for count in (50_000, 500_000, 5_000_000)):
            quest = run.generated(vm.generate_quest(rows, pattern_length=length))
            yield Table(f"Quest AP {length}, {rows:,}", quest)
    yield Table("Poker", run.generated(vm.generate_poker(1_025_015 // run.divisor)))
    if not TABLES.is_dir():
        print(f"No public tables in {TABLES}; set VEILMINE_DATA.")
        return
    yield Table("Skin", TABLES / "Skin_NonSkin.txt.gz")
    yield Table("Adult, 9 columns", TABLES / "adult.csv.gz", options={"columns": ADULT_TEXT})
    yield Table("Adult, 15 columns", TABLES / "adult.csv.gz", (0.05, 0.1, 0.2, 0.3))
    yield Table("Mushrooms", TABLES / "mushrooms.csv.gz", (0.2, 0.3, 0.4, 0.5))


def accuracy(run: Run) -> str:
    found = {
        table.name: vm.evaluate(
            table.path, min_support=table.supports, windows=WINDOWS, slides=SLIDES, **table.options
        )
        for table in tables(run)
    }
    for measure in ("tpr", "fpr"):
        run.save(panels(found, measure), f"evaluation-{measure}")
    rivals = ["poet", *(f"moment {window}" for window in WINDOWS)]
    ison, others = [], []
    for name, scores in found.items():
        lowest = min(score.min_support for score in scores)
        by_method = {score.method: score for score in scores if score.min_support == lowest}
        own = by_method["ison"]
        rates = (f"{rate:.3f}" for rate in (own.tpr, own.fpr, own.f1))
        sizes = f"{scores.rows:,}", lowest, f"{own.exact_itemsets:,}"
        ison.append([name, *sizes, *rates, f"{own.support_error:.5f}"])
        pairs = (by_method.get(method) for method in rivals)
        others.append([name, *(f"{s.tpr:.3f} / {s.fpr:.3f}" if s else "refused" for s in pairs)])
    first = ["Table", "Rows", "Support", "True itemsets", "TPR", "FPR", "F1", "Support error"]
    second = ["Table", "POEt", *(f"Moment {window:,}" for window in WINDOWS)]
    return (
        f"ISON, at the lowest support of each table:\n\n{markdown(first, ison)}\n"
        f"TPR / FPR of the others, at the same supports:\n\n{markdown(second, others)}"
    )


def panels(found: dict[str, Evaluation], measure: str) -> Figure:
    figure = Figure(figsize=(10, 9.5), dpi=90, layout="constrained")
    grid = list(figure.subplots(4, 3).flat)
    for axes, (name, scores) in zip(grid, found.items(), strict=False):
        draw_measure(axes, scores, measure)
        axes.set_title(name, fontsize=10)
    for axes in grid[len(found) :]:
        axes.set_axis_off()
    grid[-1].legend(*grid[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supxlabel("minimum support")
    figure.supylabel(TITLES[measure])
    return figure


def closeness(run: Run) -> str:
    """What t-closeness of one column costs the itemsets of Adult."""
    path = TABLES / "adult.csv.gz"
    if not path.exists():
        raise SystemExit(f"No {path}; set VEILMINE_DATA.")
    model, rows = vm.learn(path, columns=ADULT_TEXT), []
    asked = {"all": {}, "sensitive": {"with_items": ["occupation"]}}
    exact = {
        name: vm.frequent_itemsets(
            path, columns=ADULT_TEXT, method="apriori", min_support=0.01, **options
        )
        for name, options in asked.items()
    }
    for t in (None, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)[:: 1 if run.divisor == 1 else 4]:
        release = model if t is None else vm.protect(model, sensitive=["occupation"], t=t)
        row = [t or "unprotected"]
        for name, options in asked.items():
            found = vm.frequent_itemsets(release, min_support=0.01, **options)
            score = score_against("ison", found, exact[name], 0, 0)
            row += [f"{score.tpr:.3f}", f"{score.fpr:.3f}"]
        rows.append(row)
    return markdown(["t", "TPR", "FPR", "TPR, with occupation", "FPR, with occupation"], rows)


def timing(run: Run) -> str:
    """Each run reads the Parquet file and ends with the itemsets at support 0.01."""

    def seconds(path: Path, method: str, **options: object) -> float:
        return timed(
            lambda: vm.frequent_itemsets(path, min_support=0.01, method=method, **options)
        )[1]

    sliding = 100_000 // run.divisor
    path = run.generated(vm.generate_quest(sliding))
    for method in STYLES:  # Loads the kernels.
        vm.frequent_itemsets(path, min_support=0.2, method=method)
    rates = [f"{sliding / seconds(path, 'moment', window=window):,.0f}" for window in WINDOWS]
    sizes = [millions * 10**6 // run.divisor for millions in (10, 20, 30, 40, 50)]
    times: dict[str, list[float]] = {"ison": [], "poet": [], "apriori": []}
    for rows in sizes:
        path = run.generated(vm.generate_quest(rows))
        for method, taken in times.items():
            taken.append(seconds(path, method))
    lines = [
        [f"{rows:,}", *(f"{each:.1f} s" for each in taken), f"{taken[0] / taken[2]:.2f}"]
        for rows, *taken in zip(sizes, *times.values(), strict=True)
    ]
    run.save(growth(sizes, times), "evaluation-time")
    return (
        f"{markdown(['Rows', 'ISON', 'POEt', 'Apriori', 'ISON / Apriori'], lines)}\n"
        "![Seconds against rows](images/evaluation-time.png)\n\n"
        f"Moment updates its tree for every row, and is timed on {sliding:,} of them:\n\n"
        f"{markdown(['Window', *(f'{w:,}' for w in WINDOWS)], [['Rows a second', *rates]])}\n"
        f"One run each, on {thread_count()} threads of: {processor()}.\n"
    )


def growth(sizes: Sequence[int], times: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(6, 3.4), dpi=90, layout="constrained")
    axes = figure.subplots()
    for method, taken in times.items():
        colour, marker = STYLES[method]
        axes.plot([rows / 1e6 for rows in sizes], taken, color=colour, marker=marker, label=method)
    axes.set(xlabel="million rows", ylabel="seconds", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def processor() -> str:
    return re.findall(r"(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]


def publish(part: str, text: str) -> None:
    page = ROOT / "docs" / "evaluation.md"
    start, end = f"<!-- {part} -->\n", f"<!-- /{part} -->"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, closeness, timing)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--quick", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        images = Path(folder) if asked.quick else ROOT / "docs" / "images"
        run = Run(Path(folder), images, 100 if asked.quick else 1)
        for name in [asked.only] if asked.only else parts:
            start = time.perf_counter()
            text = parts[name](run)
            print(f"## {name} ({time.perf_counter() - start:.0f} s)\n\n{text}", flush=True)
            if not asked.quick:
                publish(name, text)


if __name__ == "__main__":
    main()
