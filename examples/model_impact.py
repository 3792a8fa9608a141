"""Train a model, shift its data in three ways, and read whether each shift hurts it.

Needs the ``model`` extra.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from mlw_plugins import Model, detect

rng = np.random.default_rng(0)
FEATURES = ["months", "calls", "spend"]


def customers(size, new=0.1, spend=40.0, price_rise=False):
    """Old customers leave when they have had to call often. What new ones do is nearly a toss-up."""
    months = np.where(rng.random(size) < new, rng.integers(1, 4, size), rng.integers(4, 60, size))
    rows = pd.DataFrame(
        {"months": months, "calls": rng.poisson(2, size), "spend": rng.gamma(8, spend / 8, size).round(2)}
    )
    chance = np.where(months < 4, 0.45, np.where(rows["calls"] > 3, 0.9, 0.05))
    return rows.assign(churned=rng.random(size) < np.where(price_rise & (rows["spend"] > 55), 0.8, chance))


training = customers(10_000)
classifier = HistGradientBoostingClassifier(random_state=0).fit(training[FEATURES], training["churned"])


def scored(rows):
    return rows.assign(score=classifier.predict_proba(rows[FEATURES])[:, 1])


reference, model = scored(customers(6000)), Model("score", target="churned")
cases = {
    "Everyone spends more; no labels yet": scored(customers(4000, spend=44)).drop(columns="churned"),
    "A campaign brings new customers; no labels yet": scored(customers(4000, new=0.35)).drop(columns="churned"),
    "A price rise drives big spenders away; the labels have come": scored(customers(4000, price_rise=True)),
}
for title, current in cases.items():
    result = detect(reference, current, model=model, alpha=0.01)
    print(f"== {title}\ndrift: {result.is_drift}, harmful: {result.impact.is_harmful}\n{result.summary()}\n")
