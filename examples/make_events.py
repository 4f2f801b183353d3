"""Write a SYNTHETIC log of the events of made-up emergency patients to a CSV file.

Each goes through triage and some tests, and a few come back. No real person is behind it.
"""

import argparse
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

# What may follow each event: its chance, and the mean hours until it.
NEXT = {
    "triage": [("blood test", 0.7, 0.6), ("x-ray", 0.35, 1.5), ("discharge", 0.25, 5)],
    "blood test": [("antibiotics", 0.45, 2)],
    "antibiotics": [("admission", 0.6, 4)],
    "admission": [("intensive care", 0.15, 20), ("discharge", 0.9, 120)],
    "discharge": [("triage", 0.12, 400)],
}


def events(event: str, time: datetime, chance: random.Random) -> Iterator[tuple[datetime, str]]:
    yield time, event
    for later, share, hours in NEXT.get(event, ()):
        if chance.random() < share:
            yield from events(
                later, time + timedelta(hours=hours * chance.uniform(0.3, 1.7)), chance
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--patients", type=int, default=5000)
    asked = parser.parse_args()
    chance, lines = random.Random(asked.file.stem), ["patient,time,event"]
    for number in range(asked.patients):
        start = datetime(2024, 1, 1) + timedelta(days=chance.uniform(0, 365))
        for time, event in sorted(events("triage", start, chance)):
            lines.append(f"{asked.file.stem}-{number},{time:%Y-%m-%d %H:%M},{event}")
    asked.file.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
