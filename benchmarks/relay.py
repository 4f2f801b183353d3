"""Runs through a relay beside direct ones, and the relay's memory when a receiver is slow.

    python -m benchmarks.relay [--quick] [--runs 3] [--only time|memory]

Sites and relay are processes on loopback that share this machine's cores, so the ratios show the
relay's work and not the detour that a real network adds. Times are the best of the runs: of the
whole command, and of the call in a process that has started already.
"""

import argparse
import asyncio
import tempfile
import time
import timeit
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

import veilmine as vm
from benchmarks.federation import seconds, share_readings
from benchmarks.measuring import table
from veilmine.federation.demo import free_addresses, local_sites, relayed, served, without_proxy
from veilmine.federation.relay import client
from veilmine.federation.store.folder import Folder

MB = 1 << 20


def times(count: int, words: Sequence[int], runs: int, *, relay: bool) -> list[tuple[float, float]]:
    """For each length of a word, the seconds of the command and of the call."""
    with ExitStack() as stack:
        folder, (listen,) = stack.enter_context(tempfile.TemporaryDirectory()), free_addresses(1)
        names = [f"site {number:02}" for number in range(count)]
        sites = local_sites(Path(folder), names, f"ws://{listen}" if relay else None)
        if relay:
            stack.enter_context(relayed(sites, listen))
        stack.enter_context(served(sites[1:]))
        dataset, _ = share_readings(sites, 100_000)
        return [both_ways(sites[0], dataset, word, runs) for word in words]


def both_ways(site: vm.Site, dataset: str, word: int, runs: int) -> tuple[float, float]:
    flags = "--window", 96, "--word", word, "--timeout", 600
    command = seconds(["federate", "motifs", site.card.parent, dataset, *flags], runs)
    calls = timeit.repeat(
        lambda: site.find_motifs(dataset, window=96, word=word, timeout=600),
        number=1,
        repeat=runs + 1,
    )
    return command, min(calls[1:])


def against_direct(cases: dict[int, list[int]], runs: int) -> None:
    rows = []
    for count, words in cases.items():
        direct, through = (times(count, words, runs, relay=relay) for relay in (False, True))
        for word, ones, others in zip(words, direct, through, strict=True):
            cells = [f"{x:.2f}" for a, b in zip(ones, others, strict=True) for x in (a, b, b / a)]
            rows.append([count, f"{8 * 4**word / MB:g}", *cells])
    header = [
        "Sites",
        "Vector, MB",
        "Command, s",
        "Relayed",
        "Ratio",
        "Call, s",
        "Relayed",
        "Ratio",
    ]
    table("Motifs in 100,000 readings a site, direct and through a relay", header, rows)


async def trickle(sites: Sequence[vm.Site], url: str, pid: int, size: int) -> list[list[str]]:
    """One site sends as fast as it can; the other takes nothing at first, and then 20 MB/s."""
    loop, relay = asyncio.get_running_loop(), psutil.Process(pid)
    sender, receiver = (Folder(site.card.parent).identity() for site in sites)
    calls, ready = asyncio.Queue(), asyncio.Event()
    waiting = client.wait_for_calls(url, lambda: receiver, calls.put, lambda _: ready.set())
    tasks = [asyncio.create_task(waiting)]
    await ready.wait()
    ends = (await client.call(url, sender, receiver.name)).socket, (await calls.get()).socket
    for end in ends:
        end.setblocking(False)
    rows = [["before", "0", f"{relay.memory_info().rss / MB:.1f}"]]
    tasks.append(asyncio.create_task(loop.sock_sendall(ends[0], bytes(size))))
    await asyncio.sleep(3)
    rows.append(["receiver stalled for 3 s", "0", f"{relay.memory_info().rss / MB:.1f}"])
    began, received, peak = time.monotonic(), 0, 0
    for quarter in range(1, 5):
        while received < quarter * size // 4:
            received += len(await loop.sock_recv(ends[1], MB))
            peak = max(peak, relay.memory_info().rss)
            await asyncio.sleep(began + received / (20 * MB) - time.monotonic())
        rows.append(["receiver at 20 MB/s", f"{received / MB:.0f}", f"{peak / MB:.1f}"])
    return rows


def memory(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (listen,) = free_addresses(1)
        sites = local_sites(Path(folder), ["fast", "slow"], url := f"ws://{listen}")
        with relayed(sites, listen) as (relay,):
            rows = asyncio.run(trickle(sites, url, relay.pid, size))
    title = f"The relay's memory while {size // MB} MB wait for a slow receiver"
    table(title, ["When", "Delivered, MB", "Peak resident, MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small sizes and one run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["time", "memory"])
    asked = parser.parse_args()
    with without_proxy():
        if asked.only != "memory":
            cases = {3: [8]} if asked.quick else {3: [8, 11], 30: [8]}
            against_direct(cases, 1 if asked.quick else asked.runs)
        if asked.only != "time":
            memory((32 if asked.quick else 256) * MB)


if __name__ == "__main__":
    main()
