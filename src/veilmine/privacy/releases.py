"""Private releases as models: learning one, going on from one, and merging several."""

from veilmine.data.sums import Source
from veilmine.density.model import Model, model_of, settings_for
from veilmine.density.settings import ModelOptions
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.privacy.dp.options import ReleaseRequest
from veilmine.privacy.dp.release import measure_release


def learn_release(sums: Sums[Source], spec: ReleaseRequest) -> Model:
    """A private release of the rows, whether they are on this machine, on Dask or at sites."""
    settings = settings_for(None, spec.keywords(ModelOptions))[0]
    density, privacy, left_out = measure_release(sums, spec, settings)
    return model_of(density, settings, left_out, privacy=privacy)
