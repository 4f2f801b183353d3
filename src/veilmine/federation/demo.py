"""Three sites on this machine, with made-up readings, to see a run before setting up real ones."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np

from veilmine._runtime import progress
from veilmine.errors import InputError, RefusedError
from veilmine.federation.site import Site
from veilmine.motifs.results import Motifs

DATASET = "load"
_VEILMINE = (sys.executable, "-P", "-m", "veilmine")
_WEEKS = {"north": 8, "east": 20, "south": 13}

Process = subprocess.Popen[bytes]


def free_addresses(count: int) -> list[str]:
    """Different ports on loopback that nothing listens on just now."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


def local_sites(folder: Path, names: Sequence[str], relay: str | None = None) -> list[Site]:
    """Sites on loopback, or at a `relay`, that trust each other and allow exact motif runs."""
    sites = [
        Site.create(folder / name, name=name, address=None if relay else address, relay=relay)
        for name, address in zip(names, free_addresses(len(names)), strict=True)
    ]
    for site in sites:
        site.trust(*(other.card for other in sites))
        policy = site.card.with_name("site.toml")
        policy.write_text(policy.read_text().replace('require_dp = "auto"', "require_dp = false"))
    return sites


def served(sites: Sequence[Site]) -> AbstractContextManager[list[Process]]:
    """Run `veilmine site serve` for each site, and yield the processes once all are ready."""
    return _running({f"site {s.name}": ("site", "serve", str(s.card.parent)) for s in sites})


def relayed(
    sites: Sequence[Site], listen: str, *options: str
) -> AbstractContextManager[list[Process]]:
    """Run `veilmine relay` for the sites, and yield its process, in a list, once it is ready."""
    cards = (str(site.card) for site in sites)
    return _running({"relay": ("relay", *cards, "--listen", listen, *options)})


def try_sites(folder: Path, *, relay: bool = False) -> Motifs:
    """Set the sites up in `folder`, serve two, and let the first find the daily shapes."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    (listen,) = free_addresses(1)
    sites = local_sites(folder, list(_WEEKS), f"ws://{listen}" if relay else None)
    for seed, (site, weeks) in enumerate(zip(sites, _WEEKS.values(), strict=True)):
        (file := folder / f"{site.name}.csv").write_text(_make_meter_csv(weeks, seed))
        site.share(DATASET, file, unit="kWh")
        progress.note(f"{site.name} shares {weeks} weeks of made-up hourly readings.")
    progress.note("Each owner allows exact motif runs: require_dp = false in site.toml.")
    with ExitStack() as stack:
        if relay:
            stack.enter_context(without_proxy())
            stack.enter_context(relayed(sites, listen))
            progress.note(f"No site listens: all dial out to the relay at ws://{listen}.")
        stack.enter_context(served(sites[1:]))
        progress.note(f"{sites[0].name} asks for the shapes of a day: --window 1d --word 6")
        return sites[0].find_motifs(DATASET, window="1d", word=6)


@contextmanager
def without_proxy() -> Iterator[None]:
    """Keep loopback from any proxy, which could not reach it, here and in new processes."""
    before = os.environ.get("no_proxy")
    os.environ.update(no_proxy="127.0.0.1")
    try:
        yield
    finally:
        os.environ.pop("no_proxy")
        os.environ.update({} if before is None else {"no_proxy": before})


@contextmanager
def _running(commands: Mapping[str, Sequence[str]]) -> Iterator[list[Process]]:
    with ExitStack() as stack:
        processes = []
        for arguments in commands.values():
            command = [*_VEILMINE, *arguments]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for what, process in zip(commands, processes, strict=True):
            if process.stdout is None or b"ready" not in process.stdout.readline():
                raise RefusedError(f"The {what} did not start. Try again.")
        yield processes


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
