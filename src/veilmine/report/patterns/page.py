"""The page on a table or on baskets: its findings, and then its tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from veilmine.itemsets.results.readable import counted_rows
from veilmine.report.document import Cover, page
from veilmine.report.markup import Content, listed, percent, percent_range, section, tag
from veilmine.report.patterns.contents import MEASURES, SERIES, Contents, PageTable
from veilmine.report.patterns.explorer import explorer, explorer_data
from veilmine.report.patterns.labels import item_label
from veilmine.report.patterns.trust import has_ranges, range_caveats, trust
from veilmine.report.protection import table_protection

Label = Callable[[str], str]


def pattern_page(contents: Contents, name: str | None) -> bytes:
    """One self-contained page about the data called `name`."""
    label: Label = str if contents.baskets else item_label
    result, where, baskets = contents.result, _evidence(contents, label), contents.baskets
    sites = result.extra.get("sites", ())
    cover = Cover(
        subject="Confirmed patterns" if result._facts.method == "confirm" else "Patterns",
        name=name,
        facts=_facts(contents, where),
        protection=table_protection(
            result.privacy, exact=result._exact, baskets=baskets, sites=sites
        ),
        trust=trust(contents),
        sites=sites,
        where=where,
    )
    tables = {"rules": contents.rules, "itemsets": contents.itemsets}
    present = {key: listing for key, listing in tables.items() if listing is not None}
    sections = [
        explorer(key, listing, range_caveats(contents), where) for key, listing in present.items()
    ]
    if contents.findings is not None and contents.rules is not None:
        sections.insert(0, _findings(contents, contents.findings, contents.rules, label))
    if contents.dependence is not None:
        sections.append(contents.dependence)
    return page(cover, sections, {**explorer_data(present, label), "given": where})


def _facts(contents: Contents, where: str) -> list[str]:
    privacy, stated = contents.result.privacy, contents.result._facts
    rows = "about " * bool(privacy and privacy.noisy)
    rows += counted_rows(stated.rows, privacy, "basket" if contents.baskets else "row")
    how = "Counted with noise in" if stated.method == "confirm" else "Estimated from a model of"
    if contents.result._exact:
        how = "Counted in the last" if stated.method == "moment" else "Counted in"
    facts = [f"{how} {rows}{f' with {where}' * bool(where)}"]
    if stated.weighted is not None:
        facts.append(f"weighted by {stated.weighted.column}")
    runs = [run for run in privacy.runs if run.purpose != "schema"] if privacy else []
    dated = [run.period for run in runs if run.period]
    if len(dated) == len(runs) and len({each.column for each in dated}) == 1:
        start, end = min(each.start for each in dated), max(each.end for each in dated)
        facts.append(f"{dated[0].column} from {start:%Y-%m-%d} and before {end:%Y-%m-%d}")
    return facts


def _evidence(contents: Contents, label: Label) -> str:
    return " and ".join(" or ".join(map(label, texts)) for texts in contents.result._facts.evidence)


def _findings(contents: Contents, findings: PageTable, rules: PageTable, label: Label) -> Element:
    tested, where = "significant" in rules.figures, _evidence(contents, label)
    series, reversals = (
        tag("p.cut", each) if each else None
        for each in (SERIES * contents.is_series, _reversals(rules, label))
    )
    if not len(findings):
        return section(
            "findings",
            "Findings",
            series,
            tag("p.lead", _why_none(contents, rules)),
            reversals,
            where=where,
        )
    lead = (
        "The clearest rules, each beyond chance and none a repeat of another."
        if tested
        else "The strongest rules of this list. The file does not say whether they are beyond "
        "chance: save them with --intervals, or count them with “veilmine confirm”."
    )
    if rules.flags("altered").any():
        lead += " Altered rules are left out."
    rows = {key: row for row, key in enumerate(rules.patterns())}
    sentences = (
        _sentence(findings, at, label, contents, rows.get(key))
        for at, key in enumerate(findings.patterns())
    )
    return section(
        "findings",
        "Findings",
        series,
        tag("p.lead" if tested else "p.cut", lead, " They show what goes together, not why."),
        tag("ol.findings", sentences),
        reversals,
        where=where,
    )


def _reversals(rules: PageTable, label: Label) -> str:
    """A warning of rules that look strong in the table, and that another column turns around."""
    if not (turned := np.flatnonzero(rules.reversers.astype(bool)).tolist()):
        return ""
    first = rules.take([min(turned, key=lambda row: len(rules.sides["antecedents"][row]))])
    left, right = (" and ".join(map(label, side)) for side in first.patterns()[0])
    return (
        f"Do not read that {left} goes with {right}: among rows that are alike in "
        f"{listed(first.reversers[0], 'or')}, it points the other way. Such rules are no findings, "
        "and are marked “reversed” in the table."
    )


def _why_none(contents: Contents, rules: PageTable) -> str:
    altered = rules.flags("altered")
    if len(rules) and altered.all():
        return "None: every rule here was altered on purpose, so none can be relied on."
    if not len(rules):
        return "None: no rule reaches the thresholds below."
    if rules.reversers.astype(bool).all():
        return "None: every rule here is reversed."
    if not has_ranges(contents):
        return "None: the error of these figures is unknown, so no rule can be told from chance."
    which = "short " * (not contents.saved) + "unaltered " * bool(altered.any())
    error = " and error" * (not contents.result._exact)
    hidden = ", as protection hides links" * (contents.result.privacy is not None)
    return (
        f"None: no {which}rule can be told from chance{error}. That does not show that the data "
        f"has none{hidden}."
    )


def _sentence(
    findings: PageTable, at: int, label: Label, contents: Contents, row: int | None
) -> Element:
    def items(side: Sequence[str]) -> Content:
        return [[" and " * (n > 0), tag("span.item", label(item))] for n, item in enumerate(side)]

    own = {
        name: float(column[at])
        for name, column in findings.figures.items()
        if name != "reversed_by"
    }
    left, right = findings.patterns()[at]
    who, where = "baskets" if contents.baskets else "those", _evidence(contents, label)
    base = f"of all with {where}" if where else "overall"
    share, usual = percent(own["confidence"]), percent(own["confidence"] / (own["lift"] or 1))
    said: Content = [
        [f"Of {who} with ", f"{where} and " * bool(where), items(left), ", ", tag("strong", share)],
        [" have ", items(right), f", against {usual} {base}: "],
        [tag("strong", f"{own['lift']:.2f} times"), " as often."],
    ]
    note = f"{percent(own['support'])} have both."
    if all(_has_range(own, name) for name in MEASURES):
        likely = percent_range(own["confidence_low"], own["confidence_high"])
        both = percent_range(own["support_low"], own["support_high"])
        note = f"Likely {likely}, and {_ratios(own, 'lift')} times; {both} have both."
    if _has_range(own, "risk_ratio"):
        ratio, likely = f"{own['risk_ratio']:.2f} times", _ratios(own, "risk_ratio")
        if findings.facts.by_risk:
            said = [
                [items(right), " is ", tag("strong", ratio), " as likely with ", items(left)],
                f" as without{findings.alike}.",
            ]
            note = f"Likely {likely} times. Unadjusted, {share} have it, against {usual} {base}."
        else:
            note += f" Against those without: {ratio} as often (likely {likely})."
    link = tag("button.link", "Show in the table", type="button", value=row)
    return tag("li", tag("p", said), tag("p.note", note, " ", None if row is None else link))


def _has_range(own: Mapping[str, float], name: str) -> bool:
    return all(math.isfinite(own.get(name + end, math.nan)) for end in ("", "_low", "_high"))


def _ratios(own: Mapping[str, float], name: str) -> str:
    """An interval, rounded outwards."""
    low, high = math.floor(own[f"{name}_low"] * 100), math.ceil(own[f"{name}_high"] * 100)
    return f"{low / 100:.2f} to {high / 100:.2f}"
