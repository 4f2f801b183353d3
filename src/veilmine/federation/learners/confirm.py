"""`federate confirm`: a saved list of patterns, counted in one sum over all sites."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.errors import InputError
from veilmine.federation.options import ConfirmRun
from veilmine.federation.runs.pooled_sums import FederatedRun
from veilmine.federation.store.folder import Folder
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation.confirmed import ConfirmedItemsets, ConfirmedRules
from veilmine.itemsets.confirmation.exact import from_terms
from veilmine.itemsets.confirmation.pattern_list import MAX_PATTERNS, PatternList, read_patterns
from veilmine.itemsets.confirmation.terms import ListedTerms, TermTotals
from veilmine.privacy.dp import confirm as private


def confirm(folder: Folder, dataset: str, result: Any, spec: ConfirmRun) -> Any:
    """Start a run that counts the patterns in all sites' rows, and send the result to each.

    Figures that were mined exactly stay at this site.
    """
    patterns = read_patterns(result, private.MAX_PATTERNS if spec.budget else MAX_PATTERNS)
    if not len(patterns):
        raise InputError("The result lists no pattern, so there is nothing for the sites to count.")
    patterns.check_confirmable(significant=spec.significant)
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

        def confirmed(listed: PatternList) -> ConfirmedRules | ConfirmedItemsets:
            if listed.of_rules:
                return ConfirmedRules(listed, measured, only_standing=spec.significant)
            return ConfirmedItemsets(listed, measured)

        unknown = dict.fromkeys(patterns.earlier, np.full(len(patterns), np.nan))
        told = patterns if patterns.private else replace(patterns, earlier=unknown, min_support=0.0)
        return run.announce(confirmed(told), own=confirmed(patterns))
