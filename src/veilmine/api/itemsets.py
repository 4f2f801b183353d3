"""`frequent_itemsets` and `association_rules`."""

from dataclasses import replace
from typing import Any

from veilmine.api.specs import LearnSpec
from veilmine.density.model import Model, is_model_file
from veilmine.errors import InputError
from veilmine.io.locations.paths import paths_of
from veilmine.itemsets.frequent import hint_if_empty, itemsets_of
from veilmine.itemsets.kind import ItemsetSpec, RuleSpec
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request, RuleRequest
from veilmine.itemsets.results.patterns import Itemsets, Rules
from veilmine.itemsets.source import open_source
from veilmine.itemsets.thresholds import find_itemsets
from veilmine.spec import takes

_AFTER_MINING = ("min_support", "min_count", "max_len", "target", "tolerance", "intervals")


@takes(ItemsetSpec)
def frequent_itemsets(source: Any, spec: ItemsetSpec) -> Itemsets:
    """Find the sets of items that many rows share.

    Args:
        source: A model, the path of one, or data. Data is counted, or learned: see `method`.
    """
    request = spec.part(Request)
    if request.target is not None and request.method == "moment":  # It lacks the rare counts.
        raise InputError("Moment cannot rank itemsets by `--target`. Use `--method apriori`.")
    found = find_itemsets(mining_source(source, request, spec), request)
    hint_if_empty(found)
    return itemsets_of(found)


@takes(RuleSpec)
def association_rules(source: Any, spec: RuleSpec) -> Rules:
    """Find rules `antecedents -> consequents` whose two sides together are a frequent itemset.

    Args:
        source: What `frequent_itemsets` takes, or what it returned.
    """
    from veilmine.itemsets.rules.association import rules_of_itemsets, rules_of_source

    wanted, request = spec.part(RuleRequest), spec.part(Request, top=None)
    if isinstance(source, Itemsets):
        if source._facts.method == "confirm":
            raise InputError("Confirmed itemsets give no rules. Mine the rules, and confirm those.")
        if late := spec.changed(but=[*RuleRequest.options(), *_AFTER_MINING]):
            raise InputError(
                f"These itemsets are already mined. Give {late[0].marked} to frequent_itemsets()."
            )
        return rules_of_itemsets(source, request, wanted).result()
    is_frame = hasattr(source, "columns") and hasattr(source, "shape")
    if is_frame and {"support", "itemsets"} <= set(map(str, source.columns)):
        raise InputError(
            "This frame lists itemsets. Pass what frequent_itemsets() returned, before "
            "to_pandas() or to_polars(), or pass the data."
        )
    request = replace(request, tested=bool(wanted.settled(request.target).significant))
    return rules_of_source(mining_source(source, request, spec), request, wanted).result()


def mining_source(source: Any, request: Request, spec: ItemsetSpec) -> MiningSource:
    """The rows to mine: those of the source or, with a budget, of a private release of it."""
    if spec.budget is None:
        return open_source(source, request, spec)
    if isinstance(source, Model) or any(map(is_model_file, paths_of(source) or ())):
        raise InputError(
            "`--epsilon` is for data: a release is mined at no further cost, and a working model "
            "cannot be made private. Leave it out, or name the data."
        )
    if request.exact:
        raise InputError(
            f"`--method {request.method}` counts exactly. Leave it out, or `--epsilon`."
        )
    learning = spec.keywords(LearnSpec)
    if request.given or not (spec.baskets or spec.item):
        learning.pop("min_support", None)
    from veilmine.api.private_runs import private_release
    from veilmine.privacy.dp.look.named import GIVEN, WITH, named_in

    mined = [*named_in(GIVEN, request.given), *named_in(WITH, request.with_items)]
    release = private_release(source, LearnSpec.from_keywords(learning), mined)
    return open_source(release, request, ItemsetSpec())
