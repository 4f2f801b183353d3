"""Write four weeks of SYNTHETIC hourly readings of many made-up households to a CSV file.

Each household keeps to a habit on workdays, and a few of its days are odd. No real meter or person
is behind it.
"""

import argparse
import random
from datetime import date, timedelta
from pathlib import Path

from make_series import AT_HOME, CHARGING, WORKDAY, load_at

PARTY = [(22.0, 1.5, 4.0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--households", type=int, default=600)
    asked = parser.parse_args()
    chance, lines = random.Random(asked.file.stem), ["time,household,kwh"]
    kinds = WORKDAY, AT_HOME, CHARGING, PARTY
    workday, at_home, charging, party = ([load_at(h, peaks) for h in range(24)] for peaks in kinds)
    for number in range(asked.households):
        name, size = f"{asked.file.stem}-{number}", chance.uniform(0.6, 1.4)
        habit = chance.choices([workday, at_home, charging], [6, 1, 3])[0]
        for day in (date(2024, 1, 1) + timedelta(days) for days in range(28)):
            loads = at_home if day.weekday() >= 5 else habit
            for hour, load in enumerate(party if chance.random() < 0.0003 else loads):
                lines.append(f"{day} {hour:02}:00,{name},{size * load * chance.gauss(1, 0.12):.2f}")
    asked.file.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
