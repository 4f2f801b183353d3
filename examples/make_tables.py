"""Write patients.csv, its schema and baskets.txt. All are SYNTHETIC: no real person is behind them.

The dependencies between columns and items are made up, so that there are rules to find.
"""

import csv
import json
import random
from pathlib import Path

HERE = Path(__file__).parent
TREATMENTS = {
    "asthma": {"inhaler": 90, "advice": 10},
    "copd": {"inhaler": 65, "oxygen": 35},
    "diabetes": {"metformin": 70, "insulin": 22, "advice": 8},
    "fracture": {"cast": 72, "surgery": 28},
    "hypertension": {"ace inhibitor": 82, "advice": 18},
}
CATEGORIES = {
    "sex": ["female", "male"],
    "region": ["north", "south", "east", "west"],
    "smoker": ["yes", "no"],
    "activity": ["low", "medium", "high"],
    "diagnosis": list(TREATMENTS),
    "treatment": sorted({name for each in TREATMENTS.values() for name in each}),
    "readmitted": ["yes", "no"],
}
BOUNDS = {"age": (18, 95), "bmi": (15, 50)}
MEALS = [
    ["bread", "butter", "jam"],
    ["pasta", "tomatoes", "parmesan", "basil"],
    ["cereal", "milk", "bananas"],
    ["coffee", "milk"],
    ["rice", "chicken", "onions"],
    ["beer", "crisps"],
]
EXTRAS = ["apples", "eggs", "soap", "tea", "yoghurt", "chocolate", "bread", "milk"]

chance = random.Random(1)


def pick(weights: dict[str, float]) -> str:
    return chance.choices(list(weights), list(weights.values()))[0]


def patient() -> dict[str, object]:
    age = round(chance.triangular(*BOUNDS["age"], 62))
    sex, region = chance.choice(CATEGORIES["sex"]), chance.choice(CATEGORIES["region"])
    smokes = chance.random() < 0.17 + 0.1 * (sex == "male") + 0.15 * (region == "north")
    activity = pick({"low": age, "medium": 50, "high": 100 - age})
    bmi = round(chance.gauss({"low": 31, "medium": 27, "high": 24}[activity], 3.5))
    diagnosis = pick(
        {
            "asthma": 4 if age < 45 else 0.7,
            "copd": 8 if smokes and age > 50 else 0.2,
            "diabetes": 7 if bmi >= 30 else 0.8,
            "fracture": 4 if activity == "high" else 0.8,
            "hypertension": age / 20,
        }
    )
    treatment = pick(TREATMENTS[diagnosis])
    risk = {"oxygen": 0.7, "insulin": 0.45, "surgery": 0.3}.get(treatment, 0.08)
    return {
        "age": age,
        "sex": sex,
        "region": region,
        "smoker": "yes" if smokes else "no",
        "activity": activity,
        "bmi": min(max(bmi, BOUNDS["bmi"][0]), BOUNDS["bmi"][1]),
        "diagnosis": diagnosis,
        "treatment": treatment,
        "readmitted": "yes" if chance.random() < risk else "no",
    }


def field(name: str) -> dict[str, object]:
    if name in CATEGORIES:
        return {"name": name, "type": "string", "constraints": {"enum": CATEGORIES[name]}}
    low, high = BOUNDS[name]
    return {"name": name, "type": "integer", "constraints": {"minimum": low, "maximum": high}}


def basket() -> list[str]:
    meals = chance.sample(MEALS, chance.choice([1, 1, 2]))
    items = {item for meal in meals for item in meal if chance.random() < 0.85}
    return sorted(items | set(chance.sample(EXTRAS, chance.choice([1, 1, 2, 3]))))


def main() -> None:
    patients = [patient() for _ in range(5000)]
    with (HERE / "patients.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(patients[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(patients)
    schema = {"title": "Synthetic patients", "fields": [field(name) for name in patients[0]]}
    (HERE / "patients.schema.json").write_text(json.dumps(schema, indent=2) + "\n")
    (HERE / "baskets.txt").write_text("".join(",".join(basket()) + "\n" for _ in range(2000)))


if __name__ == "__main__":
    main()
