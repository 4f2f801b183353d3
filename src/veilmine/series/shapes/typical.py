"""Typical windows: every side-by-side window is given the nearest of a few forms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from veilmine.series.shapes.describe import group_at, shapes_of
from veilmine.series.shapes.parameters import ShapeParameters
from veilmine.series.shapes.results import Shapes
from veilmine.series.shapes.tracks import Extent, Track, common_extent


class LocalTracks(NamedTuple):
    tracks: Sequence[Track]


def typical_shapes(
    source: LocalTracks, parameters: ShapeParameters, variables: tuple[str, ...]
) -> Shapes:
    """Group the windows by k-means."""
    tracks = source.tracks
    common_extent([Extent.of(track) for track in tracks], parameters)
    blocks = [(n, block) for n, track in enumerate(tracks) for block in track.blocks()]
    owners = np.concatenate([np.full(len(block.starts), n) for n, block in blocks])
    starts = np.concatenate([block.starts for _, block in blocks])
    rows = np.concatenate([block.readings for _, block in blocks])
    rows = (rows - rows.mean(1, keepdims=True)) / np.maximum(rows.std(1, keepdims=True), 1e-300)
    forms, labels = kmeans2(rows, parameters.top or 3, minit="++", seed=0)
    groups = [
        group_at(forms[k], tracks, {n: starts[(labels == k) & (owners == n)] for n, _ in blocks})
        for k in np.unique(labels)
    ]
    facts = [track.facts() for track in tracks]
    return shapes_of(groups, facts, parameters, windows=len(rows), variables=variables)
