"""How far to trust the figures of a page of itemsets and rules, in plain words."""

from veilmine.report.markup import listed
from veilmine.report.patterns.contents import Contents
from veilmine.report.protection import points

_RANGE = "is where the true one lies, 19 times in 20, in the population that the data comes from."


def has_ranges(contents: Contents) -> bool:
    """Whether any figure has an interval."""
    tables = filter(None, (contents.rules, contents.itemsets))
    lows = (each.figures["support_low"] for each in tables if "support_low" in each.figures)
    return any((low >= 0).any() for low in lows)


def range_caveats(contents: Contents) -> str:
    """What the intervals do not allow for, if there are any."""
    by_person = (privacy := contents.result.privacy) and privacy.unit == "person"
    several = " Unless it was allowed for, people with several rows make the ranges too narrow."
    ranking = "Ranges are 95% intervals. The top of a ranking errs high, as chance raised it most."
    return f"{ranking}{several * (not by_person)}" * has_ranges(contents)


def trust(contents: Contents) -> str:
    """Where the figures come from, and what is known of their error."""
    result, privacy, whose = contents.result, contents.result.privacy, "each figure"
    if privacy is None:
        origin = (
            "The figures are exact for this data."
            if result._exact
            else "The figures are estimates from a model of the data, not counts."
        )
    elif close := privacy.closeness:
        whose = "each other figure"
        origin = (
            f"Every figure that links {listed(close.sensitive, 'or')} to another column was "
            "changed on purpose, and is marked “altered”. It can be far from the truth, or show a "
            "combination that nobody has, so do not act on it. Overall shares are kept."
        )
    else:
        origin = "The figures hold random noise, on purpose."
        error = privacy.support_error
        if error and not result._facts.given:  # Among fewer rows it is larger.
            origin += f" A small share can be off by about {points(error)}, and others by more."
    if has_ranges(contents):
        error_text = f"The range under {whose} {_RANGE}"
    elif not any((contents.rules, contents.itemsets)) or (privacy and privacy.closeness):
        error_text = ""
    elif contents.saved:
        error_text = "The saved result has no ranges, so any one figure may be far off."
    else:
        error_text = "This release records no more of its error, so any one figure may be far off."
    search = (
        "If the same rows suggested these patterns, luck in those rows is counted again."
        if result._facts.method == "confirm"
        else ""
    )
    return " ".join(filter(None, [origin, *result._row_notes(), error_text, search]))
