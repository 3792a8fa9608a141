"""An Evidently report on made-up loan applications, where a new kind of applicant has appeared."""

from pathlib import Path

import numpy as np
import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import DataDriftPreset

from mlw_evidently import LandmarkDriftPreset

rng = np.random.default_rng(0)


def applications(size: int, first_id: int) -> pd.DataFrame:
    age = rng.normal(44, 11, size).clip(19, 80).round()
    income = (rng.lognormal(10.2, 0.3, size) + 500 * age).round(-2)
    return pd.DataFrame(
        {
            "application": first_id + np.arange(size),
            "age": age,
            "income": income,
            "amount": (income * rng.lognormal(-1.3, 0.35, size)).round(-2),
            "months": rng.choice([12, 24, 36, 48, 60], size),
            "channel": rng.choice(["branch", "web", "app", "broker"], size, p=[0.35, 0.35, 0.2, 0.1]),
            "risk": rng.beta(2, 22, size).round(3),
        }
    ).assign(defaulted=lambda rows: (rng.random(size) < rows.risk).astype(int))


reference, current = applications(3000, 100_000), applications(3000, 200_000)

# 4% of this month's applicants are young and borrow a lot through brokers. The model misses their risk.
new = rng.choice(len(current), 120, replace=False)
current.loc[new, "age"] = rng.integers(20, 27, len(new))
current.loc[new, "amount"] = rng.normal(32_000, 2500, len(new)).round(-2)
current.loc[new, "channel"] = "broker"
current.loc[new, "defaulted"] = (rng.random(len(new)) < 0.4).astype(int)

definition = DataDefinition(
    id_column="application",
    classification=[BinaryClassification(target="defaulted", prediction_probas="risk")],
)
report = Report([LandmarkDriftPreset(), DataDriftPreset()], include_tests=True)
snapshot = report.run(Dataset.from_pandas(current, definition), Dataset.from_pandas(reference, definition))

print(snapshot.dict()["metrics"][0]["summary"])
Path("output").mkdir(exist_ok=True)
snapshot.save_html("output/evidently_table.html")
print("Open output/evidently_table.html for the report.")
