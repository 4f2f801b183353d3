"""A model's facts as plain values, for `Model.describe` and `veilmine inspect`."""

from dataclasses import asdict
from typing import Any

from veilmine.density.online.stream import Stream
from veilmine.density.query.description import describe_columns
from veilmine.guarantee.privacy import Guarantee


def describe_model(stream: Stream, guarantee: Guarantee | None) -> dict[str, Any]:
    """The size, settings and columns of a stream that has learned its buffer."""
    density = stream.density()
    return {
        "kind": "working" if guarantee is None else "release",
        "guarantee": guarantee,
        "rows": round((density.weighted or density).rows),
        "rows_seen": stream.seen,
        **({"weighted": density.weighted.to_dict()} if density.weighted else {}),
        "baskets": density.domain.baskets,
        "support_floor": density.floor,
        "chains": len(density.chains),
        "chain_weights": density.weights.tolist(),
        "leaves": density.leaves,
        "settings": asdict(stream.settings),
        "left_out": list(stream.left_out),
        "columns": describe_columns(density),
    }
