"""Power, landmark accuracy and an ablation of the default method, on the same draws for every method."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import peers, problems, timing, tiny
from benchmarks.more_problems import ADULT, SECOND
from benchmarks.real_problems import REAL
from mlw_plugins import Fused, detect
from mlw_plugins.methods import METHODS
from mlw_plugins.permutation.significance import p_value

SETS = {
    "nine": problems.NINE,
    "second": SECOND,
    "real": REAL,
    "adult": ADULT,
    "higgs": {"higgs-6000": partial(problems.higgs, rows=6000)},
}


@dataclass(frozen=True)
class Ablated(Fused):
    """The default method, which also notes the p-value that it would give without each component."""

    without: dict[str, float] = field(default_factory=dict)

    def combine(self, surprises: Mapping[str, np.ndarray]) -> np.ndarray:
        for name in surprises:
            rest = super().combine({other: values for other, values in surprises.items() if other != name})
            self.without[name] = p_value(rest[0], rest[1:])
        return super().combine(surprises)


def as_numbers(draw: problems.Draw) -> list[np.ndarray]:
    """The peers take only numbers, so tables get the usual treatment: one-hot, standardised, gaps filled."""
    if not isinstance(draw.reference, pd.DataFrame):
        return [draw.reference, draw.current]
    table = pd.get_dummies(pd.concat([draw.reference, draw.current]), dtype=float)
    numeric = draw.reference.select_dtypes("number").columns
    table[numeric] = ((table[numeric] - table[numeric].mean()) / table[numeric].std()).fillna(0)
    return np.split(table.to_numpy(), [len(draw.reference)])


PEERS: dict[str, Callable[[problems.Draw, int], float]] = {
    "MMDDrift": lambda draw, trial: peers.mmd_drift(*as_numbers(draw), seed=trial),
    "KSDrift": lambda draw, trial: peers.ks_drift(*as_numbers(draw)),
    "columns": lambda draw, trial: peers.by_column(*map(pd.DataFrame, draw[:2])),
    "trees": lambda draw, trial: peers.boosted_trees(*as_numbers(draw), trial),
    # It gives only a verdict at 0.05.
    "MMDAgg": lambda draw, trial: 0.05 if peers.mmd_agg_rejects(*as_numbers(draw), trial) else 1.0,
}


def run_trial(draw: problems.Draw, method: str, trial: int, jobs: int | None) -> dict[str, Any]:
    if method in PEERS:
        return {"p_value": PEERS[method](draw, trial)}
    settings = Ablated() if method == "fused" else method
    explain = method == "fused" and bool(draw.columns)
    result = detect(draw.reference, draw.current, method=settings, seed=trial, explain=explain, n_jobs=jobs)
    first = result.landmarks[0]
    return {
        "p_value": result.p_value,
        "placed": bool(draw.in_drift[first.sample][first.position]) if draw.in_drift else None,
        "named": result.is_drift and bool(set(draw.columns) & set(list(result.features)[:3])) if explain else None,
        "without": getattr(settings, "without", None),
    }


def records(arguments: Any) -> Iterator[dict[str, Any]]:
    """Every trial's record: from the log if it is there, and otherwise run and appended to it."""
    lines = arguments.log.read_text().splitlines() if arguments.log.exists() else []
    known = {(record["problem"], record["method"], record["trial"]): record for record in map(json.loads, lines)}
    chosen = SETS[arguments.set]
    for name, trial in tqdm([(name, trial) for name in chosen for trial in range(arguments.trials)], disable=None):
        missing = [method for method in arguments.methods if (name, method, trial) not in known]
        if missing and not arguments.only_logged:
            draw = problems.draw(chosen, name, trial, arguments.data)
            for method in missing:
                record = {"problem": name, "method": method, "trial": trial} | run_trial(
                    draw, method, trial, arguments.jobs
                )
                known[name, method, trial] = record
                with arguments.log.open("a") as log:
                    print(json.dumps(record), file=log)
        yield from (known[name, method, trial] for method in arguments.methods if (name, method, trial) in known)


def print_means(title: str, values: Mapping[tuple[str, str], list[Any]]) -> None:
    if not values:
        return
    names, columns = (list(dict.fromkeys(part)) for part in zip(*values, strict=True))
    means = np.array([[np.mean(values.get((name, column), np.nan)) for column in columns] for name in names])
    print(f"{title}\n")
    rows = [
        [name, *("-" if np.isnan(mean) else mean for mean in row)]
        for name, row in zip(names, means.tolist(), strict=True)
    ]
    timing.print_table(["problem", *columns], [*rows, ["mean", *(f"{mean:.3f}" for mean in np.nanmean(means, axis=0))]])


def print_leads(alarms: Mapping[tuple[str, str], list[bool]]) -> None:
    """For each problem, the best other method's lead over the default, on the trials that both have run."""
    leads: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for (name, method), theirs in alarms.items():
        if method != "fused" and (ours := alarms.get((name, "fused"))):
            leads[name].append((float(np.mean([a - b for a, b in zip(theirs, ours, strict=False)])), method))
    if leads:
        print("The best rival\n")
        timing.print_table(["problem", "lead", "rival"], [[name, *max(found)] for name, found in leads.items()])


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--set", choices=SETS, default="nine")
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, *PEERS], default=[*METHODS, *PEERS])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--log", type=Path, default=Path("output/power.jsonl"), help="lets a long run be resumed")
    parser.add_argument("--only-logged", action="store_true", help="report the trials in the log, and run none")
    # Trials on stand-ins must not enter a real log, and MMDDrift takes a minute on Higgs.
    arguments = tiny.parse(parser, trials=1, log=Path(os.devnull), methods=["fused", "mlw", "mmd"])
    arguments.log.parent.mkdir(exist_ok=True)

    tables: dict[str, dict[tuple[str, str], list[Any]]] = defaultdict(lambda: defaultdict(list))
    for record in records(arguments):
        key = record["problem"], record["method"]
        for alpha in (0.05,) if record["method"] == "MMDAgg" else (0.05, 0.01):
            tables[f"Power at alpha = {alpha}"][key].append(record["p_value"] <= alpha)
        if record.get("placed") is not None:
            tables["The first landmark lies in the drift"][key].append(record["placed"])
        if record.get("named") is not None:
            tables["Rejects, with a right column among the first three"][key].append(record["named"])
        for component, without in (record.get("without") or {}).items():
            change = (without <= 0.05) - (record["p_value"] <= 0.05)
            tables["Change in power without a component"][record["problem"], component].append(change)
    for title, values in tables.items():
        print_means(title, values)
    print_leads(tables["Power at alpha = 0.05"])
    short = {key: len(runs) for key, runs in tables["Power at alpha = 0.05"].items() if len(runs) < arguments.trials}
    print(f"{arguments.trials} trials each" + (f", except {short}" if short else ""))


if __name__ == "__main__":
    main()
