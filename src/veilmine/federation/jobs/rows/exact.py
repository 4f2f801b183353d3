"""A site's table or baskets in an exact run."""

from collections.abc import Sequence
from dataclasses import replace

from veilmine.data.declared import stated_column
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import with_missing
from veilmine.federation.jobs.rows.translation import Agreed, agreed_baskets, agreed_batch
from veilmine.federation.store.datasets import Dataset
from veilmine.io.layout.exact.reading import read_baskets, read_table
from veilmine.io.options import ReadOptions


def for_exact_run(dataset: Dataset, files: Sequence[str], options: ReadOptions) -> Agreed:
    """Return a table or baskets whose layout may be inferred."""
    names, options = dataset.local_names, with_missing(options)
    if not names:
        return Agreed(files, options)
    if dataset.holds_baskets:
        baskets = (agreed_baskets(each, names) for each in read_baskets(files, options))
        return Agreed(baskets, ReadOptions(baskets=True))
    fields = read_schema(options.schema).fields if options.schema else ()
    written = [field.name for field in fields if stated_column(field).as_written]
    own = (*options.categorical, *filter(None, map(names.local, written)))
    batches = read_table(files, replace(options, categorical=own))
    labels = [names.agreed(name) for name in options.categorical]
    return Agreed(
        (agreed_batch(each, names) for each in batches),
        ReadOptions(schema=options.schema, categorical=labels, baskets=False),
    )
