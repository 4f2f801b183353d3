import os

import pytest


@pytest.fixture(scope="package", autouse=True)
def no_proxies():
    """Sites reach only the relay, and the proxy, that a test has started."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                patch.delenv(name)
        # Any variable at all keeps Python from the system's settings on macOS and Windows.
        patch.setenv("no_proxy", "localhost")
        yield
