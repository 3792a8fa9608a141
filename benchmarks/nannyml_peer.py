"""NannyML's side of the benchmarks. It runs in an environment of its own, and imports nothing of this project."""

import json
import os
import sys
import warnings
from functools import partial
from pathlib import Path

import pandas as pd


def weeks(folder: Path) -> None:
    """Print, for each week in turn, whether any column is beyond NannyML's default threshold of three deviations."""
    import nannyml

    for at in range(len(list(folder.glob("*[0-9].csv")))):
        if (path := folder / f"{at}.reference.csv").exists():
            reference = pd.read_csv(path)
            names = [name for name in reference if name != "week"]
            calculator = nannyml.UnivariateDriftCalculator(names, timestamp_column_name="week", chunk_period="W")
            mondays = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * reference["week"], "D")
            calculator.fit(reference.assign(week=mondays))
        week = pd.read_csv(folder / f"{at}.csv").assign(week=mondays.max() + pd.Timedelta(days=7))
        table = calculator.calculate(week).filter(period="analysis").to_df()
        print(bool(table.xs("alert", axis=1, level=-1).iloc[-1].any()))


def estimates(task: str, folder: Path) -> None:
    """Write, for each pair of samples, CBPE's or DLE's estimate of every metric that it has, with its defaults."""
    import nannyml

    found = []
    for at in range(len(list(folder.glob("*.reference.csv")))):
        reference, current = (pd.read_csv(folder / f"{at}{suffix}.csv") for suffix in (".reference", ""))
        outputs = list(current.filter(regex=r"^p(_|$)"))
        if task == "regression":
            features = [name for name in current if name not in outputs]
            estimator = nannyml.DLE(
                features, "p", "target", chunk_size=len(current), metrics=["mae", "rmse"], hyperparameters={"n_jobs": 1}
            )
        else:
            classes = {int(name[2:]): name for name in outputs} if task == "multiclass" else "p"
            for rows in (reference, current):
                rows["decided"] = (
                    (rows["p"] > 0.5) * 1 if classes == "p" else rows[outputs].idxmax(axis=1).str[2:].astype(int)
                )
            metrics = ["accuracy", "roc_auc", "f1", "precision", "recall"]
            estimator = nannyml.CBPE(
                metrics, classes, "target", f"classification_{task}", "decided", chunk_size=len(current)
            )
        table = estimator.fit(reference).estimate(current).filter(period="analysis").to_df()
        found.append(table.xs("value", axis=1, level=-1).iloc[0].to_dict())
    (folder / "estimates.json").write_text(json.dumps(found))


if __name__ == "__main__":
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # Or it reports each call to its makers.
    warnings.simplefilter("ignore")
    (weeks if sys.argv[1] == "weeks" else partial(estimates, sys.argv[1]))(Path(sys.argv[2]))
