"""Notes on how the readings were cleaned, and on why fewer motifs were found than asked for."""

from veilmine.io.names import listing
from veilmine.series.motifs.findings import Findings
from veilmine.series.parameters import MotifParameters, WindowParameters
from veilmine.series.words.word_counts import WordCounts

_UNLIKE = 5  # Times the range of another column.
_CLEANING = {
    "unsorted": "Rows were out of time order and were sorted{where}.",
    "repeated": "Averaged {n:,} repeated timestamp{s}{where}.",
    "unplaced": "Skipped {n:,} row{s} with no time or series id.",
    "filled": "Filled {n:,} missing reading{s} in short gaps by a straight line{where}.",
    "unfilled": "Filled no gap{where}: without timestamps, give `--fill-gaps` as a number.",
    "missing": "Found {n:,} missing reading{s} (empty, NaN or infinite){where}.",
    "gaps": "Found {n:,} gap{s} or irregular step{s} in time{where}.",
    "skipped": "Skipped {n:,} window{s} with a gap or a missing reading{where}.",
    "flat": "Set apart {n:,} flat window{s}, with no deviation to normalise by{where}.",
}


def cleaning_notes(findings: Findings, parameters: WindowParameters) -> list[str]:
    """One sentence for each kind of thing that was sorted, averaged or skipped."""
    notes, everyone = [], findings.series
    for kind, sentence in _CLEANING.items():
        if names := [facts.name for facts in everyone if facts.cleaning[kind]]:
            where = f" in {listing(names) if len(names) < 3 else f'{len(names):,} series'}"
            count = findings.total(kind)
            notes.append(
                sentence.format(n=count, s="s" * (count != 1), where=where * (len(everyone) > 1))
            )
    readings = sum(facts.readings for facts in everyone)
    if findings.total("may_hold_several") and findings.total("repeated") > readings / 20:
        notes.append("If the table holds several series, name their column with `--series-id`.")
    if problems := [facts.problem for facts in everyone if facts.problem]:
        others = f" {len(problems) - 1:,} more series gave no window." * (len(problems) > 1)
        notes.append(problems[0] + others)
    spacings = sorted({facts.spacing for facts in everyone if facts.spacing and not facts.problem})
    if len(spacings) > 1 and isinstance(parameters.window, int):
        notes.append(
            f"The series have different intervals ({listing(spacings)}), so their windows cover "
            "different lengths of time. Give `--window` as a duration."
        )
    bounds, seen = parameters.bounds, findings.range
    if bounds and seen and (seen[0] < bounds[0] or seen[1] > bounds[1]):
        notes.append(f"Readings run from {seen[0]:g} to {seen[1]:g}, beyond `--bounds`.")
    return notes


def unlike_scales(findings: Findings, parameters: MotifParameters) -> list[str]:
    """A note if columns that lie apart, or differ much in range, share one mean and deviation."""
    varying = (facts for facts in findings.series if facts.low < facts.high)
    columns = [facts for facts in varying if facts.cleaning["one_of_several_columns"]]
    if parameters.normalize != "global" or len(columns) < 2:
        return []
    one, other = min(columns, key=lambda f: f.high), max(columns, key=lambda f: f.low)
    if one.high >= other.low:
        one, *_, other = sorted(columns, key=lambda f: f.high - f.low)
        if other.high - other.low < _UNLIKE * (one.high - one.low):
            return []
    return [
        f"Columns of unlike scales are pooled: {one.name!r} runs from {one.low:g} to {one.high:g}, "
        f"and {other.name!r} from {other.low:g} to {other.high:g}, so words mostly tell the "
        "columns apart. Add `--normalize series`, or use 'veilmine shapes' for a joint shape."
    ]


def why_fewer(
    found: int, words: WordCounts, parameters: MotifParameters, findings: Findings | None
) -> str | None:
    """Why there are fewer than `top` patterns, and what to try."""
    if found == parameters.top:
        return None
    if words.total == 0:
        if findings and findings.total("skipped") > findings.total("flat"):
            return (
                "No window is free of gaps and missing readings. Try a shorter `--window`, or "
                "`--no-time` to take the rows as evenly spaced."
            )
        if findings and findings.total("flat"):
            return "The readings do not vary, so there is no shape to find."
        return "No window was counted."
    least, distinct = parameters.min_count, len(words.codes)
    recurring = int((words.counts >= least).sum())
    facts = (
        f"{found or 'None'} of the {parameters.top} patterns asked for: the windows spell "
        f"{distinct:,} distinct word{'s' * (distinct != 1)}, {recurring:,} of them at least "
        f"{'twice' if least == 2 else 'once' if least == 1 else f'{least} times'}"
    )
    if recurring > found:
        return (
            f"{facts}, but a pattern must also beat every word within `--radius` "
            f"{parameters.radius:g}. A radius below 1 lists every word that recurs."
        )
    if recurring == distinct:
        return f"{facts}. A longer `--word` or a larger `--alphabet` tells more shapes apart."
    return f"{facts}. A shorter `--word` or a smaller `--alphabet` makes more of them recur."
