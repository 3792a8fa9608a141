"""How often the first finding is the labelled cause of a video service's real outage (RobustSpot).

python -m benchmarks.root_causes --data FOLDER
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from mlw_plugins import detect

_VIEWERS, _SECONDS_BEFORE, _SAME = 10_000, 240, 0.95


def viewers(counts: pd.DataFrame, dimensions: list[str], rng: np.random.Generator) -> pd.DataFrame:
    """A row for each of some viewers, from the counts of all and of those that stalled."""
    stalled = np.minimum(counts["value"], counts["cnt"]).to_numpy(np.int64)
    sizes = np.concatenate([stalled, counts["cnt"].to_numpy(np.int64) - stalled])
    drawn = rng.multivariate_hypergeometric(sizes, min(_VIEWERS, sizes.sum()))
    places = rng.permutation(np.arange(len(sizes)).repeat(drawn))
    return counts[dimensions].iloc[places % len(counts)].assign(stalled=places < len(counts)).reset_index(drop=True)


def outcomes(folder: Path, step: int) -> Iterator[tuple[bool, bool]]:
    """For each outage with one cause: whether the first finding is right, and whether it is a rule."""
    cases = dict(list(pd.read_parquet(folder / "robustspot_cases.parquet").groupby("case")))
    for at, label in enumerate(pd.read_csv(folder / "robustspot_labels.csv.gz").itertuples()):
        if at % step or not isinstance(cause := json.loads(label.cause), dict):
            continue
        rng, dimensions = np.random.default_rng(at), label.dimensions.split()
        counts = cases[label.case].astype(dict.fromkeys(dimensions, str))
        age = label.timestamp - counts["min"]
        reference = viewers(counts[(age > 0) & (age <= _SECONDS_BEFORE)], dimensions, rng)
        current = viewers(counts[age == 0], dimensions, rng)
        truth = current["stalled"].to_numpy()
        for name, values in cause.items():
            truth = truth & current[name].str.removesuffix(".0").isin(map(str, np.atleast_1d(values))).to_numpy()
        findings = detect(reference, current, column_types=dict.fromkeys(dimensions, "categorical")).findings
        inside = findings[0].contains(current) if findings else ~truth
        yield (inside & truth).sum() >= _SAME * max(1, (inside | truth).sum()), bool(findings and findings[0].rule)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--step", type=int, default=1, help="take every so many of the outages")
    arguments = tiny.parse(parser)
    found = np.array([*outcomes(arguments.data, arguments.step)])
    timing.print_table(["outages", "the first finding is right", "it is a rule"], [[len(found), *found.mean(axis=0)]])


if __name__ == "__main__":
    main()
