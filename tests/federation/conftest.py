from contextlib import ExitStack

import pytest

from veilmine.federation.demo import local_sites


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
