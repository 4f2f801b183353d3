"""DPD-TS the slow, obvious way: fractions, and every possible word."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product
from statistics import NormalDist, mean, pstdev

from veilmine.motifs.words.scan import Words
from veilmine.series.periods import suggest
from veilmine.series.read.exact import read_series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.tracks import lay_tracks


def segment_means(readings, word):
    stretched = [Fraction(value) for value in readings for _ in range(word)]
    size = len(readings)
    return [mean(stretched[j * size : (j + 1) * size]) for j in range(word)]


def scaling_of(readings):
    finite = [Fraction(value) for value in readings if math.isfinite(value)]
    return (mean(finite), pstdev(finite)) if finite else (0, 0)


def counted_windows(series, *, window, word, alphabet, step, offset, normalize):
    """(series number, start, letters, center, scale) of each window that counts."""
    cuts = [NormalDist().inv_cdf(i / alphabet) for i in range(1, alphabet)]
    pooled = scaling_of([value for readings in series for value in readings])
    counted = []
    for number, readings in enumerate(series):
        last_kept = {}
        for start in range(offset, len(readings) - window + 1, step):
            part = readings[start : start + window]
            if not all(map(math.isfinite, part)):
                continue
            center, scale = pooled
            if normalize != "global":
                center, scale = scaling_of(part if normalize == "window" else readings)
            if scale == 0:
                continue
            levels = [(level - center) / Fraction(scale) for level in segment_means(part, word)]
            letters = tuple(sum(level > cut for cut in cuts) for level in levels)
            if start - last_kept.get(letters, -window) >= window:
                last_kept[letters] = start
                counted.append((number, start, letters, float(center), scale))
    return counted


def squared_distance(one, other):
    return sum((a - b) ** 2 for a, b in zip(one, other, strict=True))


def centres(words, *, word, alphabet, radius, top, min_count, kernel="triangle"):
    """(letters, density, count) of each pattern among the windows' `words`."""
    seen = Counter(words)
    height = {
        "triangle": lambda u: 1 - u,
        "epanechnikov": lambda u: (1 - u * u) * 3 / 4,
        "uniform": lambda u: Decimal("0.5"),
    }[kernel]
    with localcontext(prec=60):
        r = Decimal(str(radius))
        rank, count = {}, {}
        for letters in product(range(alphabet), repeat=word):
            near = [(squared_distance(letters, other), n) for other, n in seen.items()]
            near = [(square, n) for square, n in near if square < r * r]
            score = sum(n * height(Decimal(square).sqrt() / r) for square, n in near)
            rank[letters] = (-round(Decimal(score), 40), -seen[letters], letters)
            count[letters] = sum(n for _, n in near)
    winners = [
        letters
        for letters in sorted(rank, key=rank.get)
        if count[letters] >= min_count
        and all(rank[letters] <= rank[o] for o in rank if squared_distance(letters, o) <= r * r)
    ]
    return [(w, float(-rank[w][0]) / (len(words) * radius), count[w]) for w in winners[:top]]


def information_loss(series, counted, *, window, word, alphabet):
    errors = [
        abs(value - center - scale * NormalDist().inv_cdf((letters[k // window] + 0.5) / alphabet))
        for number, start, letters, center, scale in counted
        for k, value in enumerate(
            value for value in series[number][start : start + window] for _ in range(word)
        )
    ]
    return mean(errors) if errors else None


def spelled(letters):
    return "".join(chr(ord("a") + letter) for letter in letters)


def suggest_windows(data):
    return suggest(read_series(data, SeriesOptions(), by_clock=False))


def words_in(data, asked, scaling=None):
    """The windows that an ordinary search counts."""
    series = read_series(data, SeriesOptions(), by_clock=asked.by_clock)
    return Words(lay_tracks(series, asked), asked, scaling)
