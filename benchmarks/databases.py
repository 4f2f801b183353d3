"""Mining a table of PostgreSQL, at two sizes to show that memory is flat.

    python -m benchmarks.databases [--quick]

It starts a server of its own. The rows are synthetic: nine text columns, nearly all rows distinct.
The peer is psql, which only copies the same rows as CSV and discards them.
"""

import argparse
import json
import os
import time

from benchmarks.measuring import table, veilmine
from tests.postgres import programs, running_server

COLUMNS = ", ".join(f"'category-' || (random() * {7 + n})::int AS c{n}" for n in range(9))


def measure(server, rows: int) -> list[str]:
    name = f"rows_{rows}"
    server.run(f"CREATE UNLOGGED TABLE {name} AS SELECT {COLUMNS} FROM generate_series(1, {rows})")
    start = time.perf_counter()
    server.run(f"\\copy {name} TO '{os.devnull}' CSV")
    peer = time.perf_counter() - start
    run = veilmine(
        "itemsets", server.address(), "--table", name, "--min-support", 0.05, "--format", "json"
    )
    assert json.loads(run.output)["rows"] == rows
    server.run(f"DROP TABLE {name}")
    return [f"{rows:,}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}", f"{run.seconds / peer:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    sizes = [20_000] if parser.parse_args().quick else [3_000_000, 10_000_000]
    if programs() is None:
        print("PostgreSQL is not installed.")
        return
    with running_server() as server:
        header = ["Rows", "Seconds", "MB", "Time against psql's copy"]
        table("From PostgreSQL to itemsets", header, (measure(server, rows) for rows in sizes))


if __name__ == "__main__":
    main()
