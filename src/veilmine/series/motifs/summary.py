"""A result as text, with a sparkline for each pattern."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from veilmine.io.arrow import Floats
from veilmine.series.motifs.privacy_level import COVERS
from veilmine.series.words.sax import medians

if TYPE_CHECKING:
    from veilmine.series.motifs.results import Motifs, Pattern

_BARS = "▁▂▃▄▅▆▇█"
_SPARK = 28


def summarise(motifs: "Motifs") -> str:
    """The patterns in a table, and the facts of the run in sentences."""
    asked = motifs.parameters
    unit = " readings" * isinstance(asked.window, int)
    lines = [
        f"{'About ' * bool(motifs.guarantee)}{motifs.windows:,} windows of {asked.window}{unit}; "
        f"word {asked.word}, alphabet {asked.alphabet}, radius {asked.radius:g}"
    ]
    if motifs.patterns:
        rows = [_row(pattern, asked.alphabet) for pattern in motifs.patterns]
        lines += ["", *_aligned(rows, right={"density", "count", "series"})]
    if motifs.tradeoff:
        rows = [
            {
                "alphabet": str(row.alphabet),
                "privacy level": figure(row.privacy_level),
                "information loss": figure(row.information_loss),
                "patterns": str(row.patterns),
            }
            for row in motifs.tradeoff
        ]
        lines += ["", *_aligned(rows, right=set(rows[0]))]
    sentences = [motifs.why_fewer]
    if motifs.privacy_level is not None:
        sentences.append(f"Privacy level {figure(motifs.privacy_level)}: {COVERS}.")
    if motifs.information_loss is not None:
        sentences.append(
            f"Information loss {figure(motifs.information_loss)}: the mean distance of a reading "
            "from its letter's median."
        )
    sentences.append(motifs.protection)
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in sentences if text)
    return "\n".join([*lines, "", *wrapped])


def figure(number: float | None) -> str:
    """Four significant digits, or all the whole ones."""
    if number is None or math.isinf(number):
        return "unknown" if number is None else "unbounded"
    return f"{number:.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"


def letter_levels(word: str, alphabet: int) -> Floats:
    """The normal median of each letter: the shape that the word alone gives."""
    return medians(alphabet)[[ord(letter) - ord("a") for letter in word]]


def sparkline(values: Floats) -> str:
    """At most `_SPARK` bars, each as high as the mean of its part of `values`."""
    means = np.array([part.mean() for part in np.array_split(values, min(len(values), _SPARK))])
    heights = (means - means.min()) / (np.ptp(means) or 1.0) * (len(_BARS) - 1)
    return "".join(_BARS[round(height)] for height in heights.tolist())


def _row(pattern: "Pattern", alphabet: int) -> dict[str, str]:
    shape = np.array(pattern.shape) if pattern.shape else letter_levels(pattern.word, alphabet)
    row = {
        "word": pattern.word,
        "density": f"{pattern.density:.4f}",
        "count": f"{pattern.count:,}",
        "shape": sparkline(shape),
    }
    if pattern.sightings is not None:
        row |= {"range": "", "series": str(pattern.series_count), "first at": ""}
    if pattern.sightings:
        row["range"] = f"{figure(shape.min())} to {figure(shape.max())}"
        _, starts, times = pattern.sightings[0]
        row["first at"] = str(times.first() if times else starts[0])
    return row


def _aligned(rows: list[dict[str, str]], *, right: set[str]) -> list[str]:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    header, rule = {name: name for name in widths}, {name: "-" * n for name, n in widths.items()}
    return [
        "  ".join(
            f"{row[name]:{'>' if name in right else '<'}{width}}" for name, width in widths.items()
        ).rstrip()
        for row in (header, rule, *rows)
    ]
