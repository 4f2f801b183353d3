import gc
import os
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test processes already fill the cores, and numba leaves the collector very many objects to walk.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

SLOW_FIXTURES = {"chromium", "cluster_address", "postgres", "serve", "shared_data"}


def pytest_addoption(parser):
    parser.addoption("--noise", default="0", help="a seed for private runs' noise, or `real`")


def noise_of(config, name):
    from tests.noise import seeded

    seed = config.getoption("noise")
    return seeded(None if "real" in (seed, name) else f"{seed} {name}")


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    """A fixture's noise does not depend on which test asks for it first."""
    with noise_of(request.config, fixturedef.argname):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with noise_of(item.config, "real" if item.get_closest_marker("real_noise") else item.nodeid):
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs a browser, a cluster, served sites or public data is in the slow tier."""
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("VEILMINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no public data sets in {folder}; set VEILMINE_DATA")
    return folder


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="session")
def cluster_address():
    """The address of a Dask scheduler on loopback, with two worker processes."""
    from veilmine.cluster.client import local_cluster

    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def veilmine(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, checks its exit code, and returns what it printed."""
    from veilmine.cli.main import run

    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        ended, printed = run(shlex.split(line)), capsys.readouterr()
        assert ended == code, printed.err
        return printed

    return call
