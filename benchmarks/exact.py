"""Exact mining of baskets, from the file to a result in memory, beside pyfim and rusket.

    python -m benchmarks.exact [--quick]

"Running" is the best of three calls in a process that has made one already. "Whole" is the median
of three processes that each start, mine once and write the itemsets in FIMI's format.
"""

import gzip
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.datasets import FOLDER
from benchmarks.measuring import python, table, veilmine

QUICK = "--quick" in sys.argv
RUNS = 1 if QUICK else 3
# Each with a least count, the support times the rows rounded up, so that no peer rounds otherwise.
JOBS = [
    ("retail", 0.0002, 18, "all"),
    ("chess", 0.6, 1918, "all"),
    ("T10I4D100K", 0.0005, 50, "all"),
    ("chess", 0.5, 1598, "closed"),
    ("chess", 0.3, 959, "maximal"),
    ("retail", 0.0002, 18, "maximal"),
]
QUICK_JOBS = [("retail", 0.01, 882, "all"), ("chess", 0.9, 2877, "maximal")]

_ARGUMENTS = """
import sys, time
path, least, kind = sys.argv[1], int(sys.argv[2]), sys.argv[3]
"""
MINERS = {
    "Veilmine": """
import veilmine as vm
def mine():
    return vm.frequent_itemsets(path, baskets=True, min_count=least, kind=kind)
""",
    "pyfim": """
import fim
def mine():
    with open(path) as file:
        rows = [line.split() for line in file]
    return fim.fpgrowth(rows, supp=-least, target="s" if kind == "all" else kind[0])
def pairs(found):
    return found
""",
    # rusket takes a matrix, and a sparse one is its cheapest.
    "rusket": """
import numpy as np, rusket, scipy.sparse
def mine():
    global size
    with open(path) as file:
        rows = [line.split() for line in file]
    items = np.array([int(item) for row in rows for item in row])
    starts, size = np.cumsum([0, *map(len, rows)]), len(rows)
    matrix = scipy.sparse.csr_matrix((np.ones(len(items), bool), items, starts))
    names = list(map(str, range(matrix.shape[1])))
    return rusket.fpgrowth(matrix, min_support=(least - 0.5) / size, column_names=names)
def pairs(found):
    return zip(found["itemsets"], (found["support"] * size).round().astype(int))
""",
}
RUNNING = f"""
times = []
for _ in range({RUNS} + 1):
    start = time.perf_counter()
    found = len(mine())
    times.append(time.perf_counter() - start)
print(found, min(times[1:]))
"""
WHOLE = """
with open(sys.argv[4], "w") as file:
    file.writelines(f"{' '.join(items)} ({count})\\n" for items, count in pairs(mine()))
"""


def rows(folder: Path) -> Iterator[Sequence[object]]:
    for data, support, least, kind in QUICK_JOBS if QUICK else JOBS:
        path, output, own = folder / f"{data}.dat", folder / "itemsets.fimi", None
        path.write_bytes(gzip.decompress((FOLDER / "baskets" / f"{data}.dat.gz").read_bytes()))
        for name, miner in MINERS.items():
            if name == "rusket" and kind != "all":
                continue
            found, seconds = python(_ARGUMENTS + miner + RUNNING, path, least, kind).output.split()
            if name == "Veilmine":
                options = "--baskets", "--min-count", least, "--kind", kind, "-o", output
                whole = veilmine("itemsets", path, *options, runs=RUNS)
            else:
                whole = python(_ARGUMENTS + miner + WHOLE, path, least, kind, output, runs=RUNS)
            times = float(seconds), whole.seconds
            own = own or times
            cells = (f"{t:.2f} ({t / ours:.2f})" for t, ours in zip(times, own, strict=True))
            job = f"{data} at {support}{f', {kind}' * (kind != 'all')}"
            yield job, name, f"{int(found):,}", *cells, f"{whole.megabytes:,.0f}"


if __name__ == "__main__":
    header = ["Data", "Program", "Itemsets", "Running", "Whole", "MB"]
    with tempfile.TemporaryDirectory() as scratch:
        table("Exact mining: seconds, and as a multiple of Veilmine's", header, rows(Path(scratch)))
