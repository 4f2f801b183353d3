"""Write meter.csv: eight weeks of SYNTHETIC hourly readings from three made-up households.

Each day is one of three planted shapes, plus noise. No real meter or person is behind it.
"""

import math
import random
from datetime import datetime, timedelta
from pathlib import Path

# Each shape is a list of peaks: the hour, the width in hours, and the height in kWh.
WORKDAY = [(6.5, 1.3, 1.3), (19.5, 1.9, 1.9)]
AT_HOME = [(12.0, 3.0, 1.7), (18.0, 2.0, 0.9)]
CHARGING = [(1.5, 1.6, 2.4), *WORKDAY]


def day_shape(meter: str, day: datetime) -> list[tuple[float, float, float]]:
    if day.weekday() >= 5:
        return AT_HOME
    return CHARGING if meter == "synthetic-c" and day.weekday() in (0, 3) else WORKDAY


def load_at(hour: int, peaks: list[tuple[float, float, float]]) -> float:
    return 0.25 + sum(
        height * math.exp(-(((hour - at) / width) ** 2) / 2) for at, width, height in peaks
    )


def main() -> None:
    chance = random.Random(1)
    lines = ["time,meter,kwh"]
    for meter in ("synthetic-a", "synthetic-b", "synthetic-c"):
        for hours in range(8 * 7 * 24):
            time = datetime(2024, 1, 1) + timedelta(hours=hours)
            load = load_at(time.hour, day_shape(meter, time))
            lines.append(f"{time:%Y-%m-%d %H:%M},{meter},{load * chance.gauss(1, 0.12):.2f}")
    Path(__file__).with_name("meter.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
