"""Notes on columns that share a scale, and on why fewer motifs were found than asked for."""

from collections.abc import Sequence

from veilmine.motifs.parameters import MotifParameters
from veilmine.motifs.words.word_counts import WordCounts
from veilmine.series.tracks import TrackFacts

NO_WINDOW = "No window was counted."
_UNLIKE = 5  # Times the range of another column.


def unlike_scales(everyone: Sequence[TrackFacts], parameters: MotifParameters) -> list[str]:
    """A note if columns that lie apart, or differ much in range, share one mean and deviation."""
    varying = (facts for facts in everyone if facts.low < facts.high)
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


def why_fewer(found: int, words: WordCounts, parameters: MotifParameters) -> str | None:
    """Why there are fewer than `top` patterns, and what to try."""
    if found == parameters.top:
        return None
    if words.total == 0:
        return NO_WINDOW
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
