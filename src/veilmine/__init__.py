"""Frequent patterns in data that is too sensitive to pass around.

The names in `__all__` are the stable interface. They load on first use, which keeps importing the
package, and so the command's start, quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from veilmine.errors import InputError, RefusedError, VeilmineError, VeilmineWarning

if TYPE_CHECKING:
    from veilmine.api.learn import learn as learn
    from veilmine.api.motifs import find_motifs as find_motifs
    from veilmine.data.schema_draft import draft_schema as draft_schema
    from veilmine.datasets.poker import generate_poker as generate_poker
    from veilmine.datasets.quest import generate_quest as generate_quest
    from veilmine.density.model import Model as Model
    from veilmine.density.model import load as load
    from veilmine.density.model import merge as merge
    from veilmine.federation.site import Site as Site
    from veilmine.itemsets.evaluation import evaluate as evaluate
    from veilmine.itemsets.frequent import frequent_itemsets as frequent_itemsets
    from veilmine.itemsets.results.patterns import Itemsets as Itemsets
    from veilmine.itemsets.results.patterns import Rules as Rules
    from veilmine.itemsets.rules.association import association_rules as association_rules
    from veilmine.privacy.closeness.audit import audit as audit
    from veilmine.privacy.closeness.compare import compare as compare
    from veilmine.privacy.closeness.protect import protect as protect
    from veilmine.privacy.dp.ledger import Ledger as Ledger
    from veilmine.report.evaluation_plots import plot_evaluation as plot_evaluation
    from veilmine.report.motif_plots import plot_motifs as plot_motifs
    from veilmine.report.writing import write_report as write_report
    from veilmine.series.motifs.results import Motifs as Motifs

_HOMES = {
    "Itemsets": "itemsets.results.patterns",
    "Model": "density.model",
    "Motifs": "series.motifs.results",
    "Rules": "itemsets.results.patterns",
    "Site": "federation.site",
    "association_rules": "itemsets.rules.association",
    "audit": "privacy.closeness.audit",
    "compare": "privacy.closeness.compare",
    "protect": "privacy.closeness.protect",
    "Ledger": "privacy.dp.ledger",
    "draft_schema": "data.schema_draft",
    "evaluate": "itemsets.evaluation",
    "find_motifs": "api.motifs",
    "frequent_itemsets": "itemsets.frequent",
    "generate_poker": "datasets.poker",
    "generate_quest": "datasets.quest",
    "learn": "api.learn",
    "load": "density.model",
    "merge": "density.model",
    "plot_evaluation": "report.evaluation_plots",
    "plot_motifs": "report.motif_plots",
    "write_report": "report.writing",
}

__all__ = ["InputError", "RefusedError", "VeilmineError", "VeilmineWarning"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("veilmine")
    if name not in _HOMES:
        raise AttributeError(f"module 'veilmine' has no attribute {name!r}")
    return getattr(import_module(f"veilmine.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
