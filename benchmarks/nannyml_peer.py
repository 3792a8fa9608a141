"""NannyML's side of the benchmarks. It runs in an environment of its own, and imports nothing of this project."""

import os
import sys
import warnings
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


if __name__ == "__main__":
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # Or it reports each call to its makers.
    warnings.simplefilter("ignore")
    {"weeks": weeks}[sys.argv[1]](Path(sys.argv[2]))
