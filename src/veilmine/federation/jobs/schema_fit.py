"""Reading a site's rows in a run's schema, which must fit them."""

from collections.abc import Sequence

import numpy as np

from veilmine.data.coding import read_batches, tally_all, with_columns
from veilmine.data.domain import OTHER, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import Rows
from veilmine.data.schema.document import read_schema
from veilmine.data.tally import TableTally
from veilmine.data.values import codes_of, numbers_in
from veilmine.errors import InputError
from veilmine.federation.store.policy import Policy
from veilmine.io.options import ReadOptions


def read_fitting(
    files: Sequence[str], options: ReadOptions, domain: Domain, policy: Policy
) -> Rows:
    """Return the coded rows, unless much of a column is outside its categories or bounds.

    The error quotes cells, so it is an `InputError`, which only this site's own log shows.
    """
    batches = read_batches(files, options, baskets=False)
    tally = tally_all(with_columns(batch, domain.names) for batch in batches)
    assert isinstance(tally, TableTally) and options.schema is not None
    schema, misfits = read_schema(options.schema), []
    for at, column in enumerate(domain.columns):
        values, totals, field = tally.values[at], tally.totals(at), schema.field(column.name)
        outside = codes_of(values, column) == column.codes[OTHER]
        if column.bins and field and field.minimum is not None and field.maximum is not None:
            numbers = numbers_in(values, column.scale)
            outside |= (numbers < field.minimum) | (numbers > field.maximum)
        if (missed := totals[outside].sum()) > policy.max_outside_schema * totals.sum():
            commonest = values[int(np.argmax(totals * outside))].as_py()
            share = missed / totals.sum()
            misfits.append(f"{share:.0%} of {column.name}, such as {commonest!r:.60}")
    if misfits:
        raise InputError(
            f"The run's schema does not fit this site's data. Outside its categories or bounds "
            f"are {'; '.join(misfits)}. Correct the spelling or the unit, or the schema, or raise "
            "max_outside_schema in site.toml."
        )
    return encode(tally, domain)
