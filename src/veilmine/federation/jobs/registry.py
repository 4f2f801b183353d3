"""The table of jobs that a site serves, by the type of their request."""

from collections.abc import Callable
from typing import Any

from veilmine.federation.jobs.confirm import confirm_job
from veilmine.federation.jobs.motifs import motif_job
from veilmine.federation.jobs.release import ReleaseJob
from veilmine.federation.jobs.shapes import shape_job
from veilmine.federation.jobs.table import TableJob
from veilmine.federation.protocol.messages import (
    ConfirmRequest,
    MotifRequest,
    ReleaseRequest,
    ShapeRequest,
    TableRequest,
)
from veilmine.federation.runs.job import Job

JOBS: dict[type, Callable[[Any], Job[Any]]] = {
    MotifRequest: motif_job,
    TableRequest: TableJob,
    ReleaseRequest: ReleaseJob,
    ConfirmRequest: confirm_job,
    ShapeRequest: shape_job,
}
