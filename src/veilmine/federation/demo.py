"""Three sites on this machine, with made-up readings, to see a run before setting up real ones."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from veilmine._runtime import progress
from veilmine.errors import InputError, RefusedError
from veilmine.federation.site import Site
from veilmine.series.motifs.results import Motifs

DATASET = "load"
_SERVE = (sys.executable, "-P", "-m", "veilmine", "site", "serve")
_WEEKS = {"north": 8, "east": 20, "south": 13}


def free_addresses(count: int) -> list[str]:
    """Different ports on loopback that nothing listens on just now."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


def local_sites(folder: Path, names: Sequence[str]) -> list[Site]:
    """Sites on loopback that all trust each other, each in a folder of its name."""
    sites = [
        Site.create(folder / name, name=name, address=address)
        for name, address in zip(names, free_addresses(len(names)), strict=True)
    ]
    for site in sites:
        site.trust(*(other.card for other in sites))
    return sites


@contextmanager
def served(sites: Sequence[Site]) -> Iterator[list["subprocess.Popen[bytes]"]]:
    """Run `veilmine site serve` for each site, and yield the processes once all are ready."""
    with ExitStack() as stack:
        processes = []
        for site in sites:
            command = [*_SERVE, str(site.card.parent)]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for site, process in zip(sites, processes, strict=True):
            if process.stdout is None or b"ready" not in process.stdout.readline():
                raise RefusedError(f"The site {site.name} did not start. Try again.")
        yield processes


def try_sites(folder: Path) -> Motifs:
    """Set the sites up in `folder`, serve two, and let the first find the daily shapes."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    sites = local_sites(folder, list(_WEEKS))
    for seed, (site, weeks) in enumerate(zip(sites, _WEEKS.values(), strict=True)):
        (file := folder / f"{site.name}.csv").write_text(_make_meter_csv(weeks, seed))
        site.share(DATASET, file, unit="kWh")
        progress.note(f"{site.name} shares {weeks} weeks of made-up hourly readings.")
    with served(sites[1:]):
        progress.note(f"{sites[0].name} asks for the shapes of a day: --window 1d --word 6")
        return sites[0].find_motifs(DATASET, window="1d", word=6)


def _make_meter_csv(weeks: int, seed: int) -> str:
    """Return hourly load that peaks twice on a workday, and at noon on a weekend."""
    hours = np.arange(weeks * 7 * 24)

    def peak(hour: float, width: float) -> np.ndarray:
        bell: np.ndarray = np.exp(-(((hours % 24 - hour) / width) ** 2) / 2)
        return bell

    weekend = hours // 24 % 7 >= 5
    load = 0.3 + np.where(weekend, 1.6 * peak(13, 3), 1.2 * peak(6, 1.4) + 2 * peak(19, 2))
    load *= np.random.default_rng(seed).normal(1, 0.1, len(hours))
    times = np.datetime64("2024-01-01T00:00") + hours.astype("timedelta64[h]")
    return "time,kwh\n" + "".join(f"{t},{x:.2f}\n" for t, x in zip(times, load, strict=True))
