import csv
from contextlib import ExitStack

import pytest

from veilmine.federation.demo import local_sites
from veilmine.privacy.dp.mechanisms import Noisy, Spending


@pytest.fixture
def serve(tmp_path):
    """Makes sites that trust each other. All but the first are served, by threads, over TLS."""
    with ExitStack() as stack:

        def make(count=3):
            sites = local_sites(tmp_path, ["ann", "bob", "cyd", "dee", "eve"][:count])
            for site in sites[1:]:
                stack.enter_context(site.serving())
            return sites

        yield make


@pytest.fixture
def schema(examples):
    return examples / "patients.schema.json"


@pytest.fixture
def share(serve, examples):
    """Three sites with unlike patients, three rows to each `who`."""
    with (examples / "patients.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    rows.sort(key=lambda row: row[header.index("diagnosis")])
    rows = [[*row, f"p{number // 3}"] for number, row in enumerate(rows)]

    def make(**options):
        sites = serve(3)
        files = [site.card.with_name("rows.csv") for site in sites]
        parts = rows[:300], rows[300:3900], rows[3900:]
        for site, file, part in zip(sites, files, parts, strict=True):
            with file.open("w", newline="") as opened:
                csv.writer(opened).writerows([[*header, "who"], *part])
            site.share("rows", file, **options)
        return sites, files

    return make


@pytest.fixture
def no_noise(monkeypatch):
    def gaussian(self, counts, *, sensitivity, share=1.0):
        self.pay()
        return Noisy(counts, self.sigma(sensitivity, share))

    monkeypatch.setattr(Spending, "gaussian", gaussian)
