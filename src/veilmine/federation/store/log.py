"""A site's log: a line of JSON for each thing that was asked, decided or sent."""

import json
import os
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from veilmine._runtime.documents import Fields, Format

FIELDS = ("time", "run", "initiator", "dataset", "event", "detail", "bytes_sent")
ENTRY = Format(Fields, "log entry", version=1)
LINES_A_MINUTE = 20


class RateLimit:
    """Allows `LINES_A_MINUTE` of the lines that anyone on the network can cause."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=LINES_A_MINUTE)

    def allows(self) -> bool:
        now = time.monotonic()
        if allowed := len(self._recent) < LINES_A_MINUTE or now - self._recent[0] > 60:
            self._recent.append(now)
        return allowed


def record(path: Path, event: str, **facts: object) -> None:
    """Append one entry with one write, so that several processes can share the file."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    line = json.dumps({"version": ENTRY.version, "time": now, "event": event, **facts})
    with open(path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n".encode())


def entries(path: Path) -> list[dict[str, Any]]:
    """Return the entries, oldest first. A line that a crash cut short is "unreadable"."""
    if not path.exists():
        return []
    with path.open("rb") as file:
        return [dict.fromkeys(FIELDS) | _entry(line) for line in file]


def _entry(line: bytes) -> dict[str, Any]:
    try:
        return {"version": ENTRY.version, **ENTRY.parse(line)}
    except ValueError:
        return {"event": "unreadable", "detail": line[:200].decode(errors="replace").strip()}
