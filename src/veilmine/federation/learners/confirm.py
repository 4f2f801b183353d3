"""`federate confirm`: a saved list of patterns, counted in one sum over all sites."""

import math
from typing import Any

from veilmine.errors import InputError
from veilmine.federation.options import ConfirmRun
from veilmine.federation.runs.pooled_sums import FederatedRun
from veilmine.federation.store.folder import Folder
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation.confirmed import confirmed
from veilmine.itemsets.confirmation.exact import ListedTerms, TermTotals, from_terms
from veilmine.itemsets.confirmation.pattern_list import MAX_PATTERNS, read_patterns
from veilmine.privacy.dp import confirm as private


def confirm(folder: Folder, dataset: str, result: Any, spec: ConfirmRun) -> Any:
    """Start a run that counts the patterns in all sites' rows, and send the result to each.

    Figures that were mined exactly stay at this site.
    """
    longest = private.MAX_PATTERNS if spec.budget else MAX_PATTERNS
    patterns = read_patterns(result, longest, significant=spec.significant)
    if not len(patterns):
        raise InputError("The result lists no pattern, so there is nothing for the sites to count.")
    view = ListedTerms.of(patterns, spec.schema)
    listed = {key: view.patterns[key] for key in ("itemsets", "rules") if key in view.patterns}
    run = FederatedRun(folder, dataset, "confirm", "table", spec, **listed)
    with run as sums:
        if spec.budget:
            most, baskets = spec.max_rows or run.shared.max_rows or 1, run.shared.holds_baskets
            options = private.reading_for(
                patterns, ReadOptions(schema=spec.schema), baskets=baskets
            )
            measured = private.measure_list(sums, patterns, options, most)
        else:
            measured = from_terms(patterns, sums.view(view).total(TermTotals()))
        told = patterns if patterns.private else patterns.blank(math.nan)
        sent, own = (
            confirmed(e, measured, only_standing=spec.significant) for e in (told, patterns)
        )
        return run.announce(sent, own=own)
