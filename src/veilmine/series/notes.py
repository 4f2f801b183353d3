"""Notes on what was done to the readings, and on the windows that were left out."""

from collections.abc import Sequence

from veilmine.io.names import listing
from veilmine.series.parameters import WindowParameters
from veilmine.series.tracks import TrackFacts

NO_WHOLE_WINDOW = (
    "No window is free of gaps and missing readings. Try a shorter `--window`, or `--no-time` to "
    "take the rows as evenly spaced."
)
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


def total(everyone: Sequence[TrackFacts], kind: str) -> int:
    """The sum of one kind of cleaning count."""
    return sum(facts.cleaning[kind] for facts in everyone)


def reading_range(everyone: Sequence[TrackFacts]) -> tuple[float, float] | None:
    """The lowest and the highest finite reading."""
    known = [(facts.low, facts.high) for facts in everyone if facts.low <= facts.high]
    return (min(known)[0], max(high for _, high in known)) if known else None


def cleaning_notes(everyone: Sequence[TrackFacts], parameters: WindowParameters) -> list[str]:
    """One sentence for each kind of thing that was sorted, averaged or skipped."""
    notes = []
    for kind, sentence in _CLEANING.items():
        if names := [facts.name for facts in everyone if facts.cleaning[kind]]:
            where = f" in {listing(names) if len(names) < 3 else f'{len(names):,} series'}"
            count = total(everyone, kind)
            notes.append(
                sentence.format(n=count, s="s" * (count != 1), where=where * (len(everyone) > 1))
            )
    readings = sum(facts.readings for facts in everyone)
    if total(everyone, "may_hold_several") and total(everyone, "repeated") > readings / 20:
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
    bounds, seen = parameters.bounds, reading_range(everyone)
    if bounds and seen and (seen[0] < bounds[0] or seen[1] > bounds[1]):
        notes.append(f"Readings run from {seen[0]:g} to {seen[1]:g}, beyond `--bounds`.")
    return notes
