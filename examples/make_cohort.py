"""Write a SYNTHETIC register of patients to a CSV file. No real person is behind it.

A made-up drug halves the risk of a stroke, but is mostly given to the old, who have most strokes.
"""

import random
import sys
from pathlib import Path

chance, lines = random.Random(1), ["patient_id;age;sex;region;smoker;drug;diagnosis"]
for number in range(100_000):
    age, smokes = chance.randint(30, 89), chance.random() < 0.2
    treated = chance.random() < (0.7 if age >= 65 else 0.08)
    stroke = (0.2 if age >= 65 else 0.015) * (1 + smokes) / (1 + treated)
    diagnosis = chance.choices(["stroke", "fracture", ""], [stroke, 0.05, 0.95 - stroke])[0]
    sex, region = chance.choice("fm"), chance.choice(["north", "south", "east", "west"])
    smoker, drug = ("yes" if each else "no" for each in (smokes, treated))
    lines.append(f"P{number:06};{age};{sex};{region};{smoker};{drug};{diagnosis}")
Path(sys.argv[1]).write_text("\n".join(lines) + "\n")
