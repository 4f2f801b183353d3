"""Every benchmark in turn. `--quick` only shows that they run."""

import subprocess
import sys

NAMES = (
    "accuracy",
    "protection",
    "outcomes",
    "trust",
    "private_tables",
    "private_peer",
    "private_baskets",
    "private_periods",
    "private_shapes",
    "sequences",
    "speed",
    "starting",
    "rules",
    "exact",
    "wide",
    "wide_models",
    "reading",
    "databases",
    "motifs",
    "shapes",
    "aligned_motifs",
    "federation",
    "private_federation",
    "private_scale",
    "relay",
    "slides",
)

for name in NAMES:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]], check=True)
