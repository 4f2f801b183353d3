"""Setting up sites and their data for a test."""

import re
import zlib

import numpy as np

SEARCH = {"window": 24, "word": 4}
FLAGS = ["--window", "24", "--word", "4"]


def write_series(path, days, seed, *, minutes=None):
    """A daily wave at a level and a size of its own; with `minutes`, also timestamps."""
    chance = np.random.default_rng(seed)
    hours = np.arange(round(days * 24))
    phase = np.repeat(chance.integers(0, 3, len(hours) // 24 + 1), 24)[: len(hours)]
    values = seed % 3 + (1 + seed % 2) * np.sin((hours + 4 * phase) * np.pi / 12)
    cells = [f"{value:.3f}" for value in values + chance.normal(0, 0.4, len(hours))]
    if minutes:
        times = np.datetime64("2024-01-01T00:00") + hours * np.timedelta64(minutes, "m")
        cells = ["time,kwh", *(f"{time},{cell}" for time, cell in zip(times, cells, strict=True))]
    path.write_text("\n".join(cells) + "\n")
    return path


def share_series(sites, dataset, days, *, minutes=None, **options):
    """A file of so many days for each site. Returns the files."""
    # Equal files under two names would have one group and one budget.
    files, first = [], 6 * (zlib.crc32(dataset.encode()) ^ zlib.crc32(b"load"))
    for seed, (site, length) in enumerate(zip(sites, days, strict=False), first):
        path = site.card.with_name(f"{site.name}-{dataset}.csv")
        files.append(write_series(path, length, seed, minutes=minutes))
        site.share(dataset, path, **options)
    return files


def set_policy(site, **settings):
    """Edit site.toml as its owner would."""
    path = site.card.with_name("site.toml")
    text = path.read_text()
    for name, value in settings.items():
        text, found = re.subn(rf"(?m)^{name} = .*$", f"{name} = {value}", text)
        assert found == 1
    path.write_text(text)


def pooled_facts(motifs):
    """What must not depend on where the series are."""
    return motifs.windows, [(each.word, each.count, each.density) for each in motifs]


def events(site):
    return [entry["event"] for entry in site.log() if entry["run"] or entry["event"] == "refused"]
