"""How well a model's metric is estimated without labels, beside NannyML; and the cases where no estimate can do."""

import json
import subprocess
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from mlw_plugins import Model, Options, detect
from mlw_plugins.explain.impact.estimate import estimate
from mlw_plugins.explain.impact.outputs import read_outputs
from mlw_plugins.explain.impact.study import make_study
from mlw_plugins.pipelines.design import read_structure
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.sources.samples import open_sample

SEGMENTS = [
    *("AGEP >= 0", "AGEP < 16", "16 <= AGEP <= 24", "55 <= AGEP <= 69", "DIS == 1", "NATIVITY == 2", "SCHL >= 21"),
    *("RELP >= 16", "MAR == 1 and SEX == 2", "MIG >= 2"),
]
CLASSIFICATION = ["accuracy", "roc_auc", "f1", "precision", "recall", "log_loss", "brier"]
NOT_FEATURES = ["id", "year", "partition", "employed", "prediction", "predicted_probability"]
ALPHA = 0.1


def census(folder: Path, task: str) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The table with a ``target`` and the outputs' columns; those columns; and the segments that are fair to the task.

    The binary model came with the data. The others are trained on 2016, which is otherwise not used.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    table = pd.read_csv(folder / "acs_employment_ma.csv.gz")
    features = table.drop(columns=NOT_FEATURES)
    if task == "binary":
        return (
            features.assign(year=table["year"], target=table["employed"], p=table["predicted_probability"]),
            ["p"],
            SEGMENTS,
        )
    name, is_trained = {"multiclass": "MAR", "regression": "AGEP"}[task], table["year"] == 2016
    target = features.pop(name)
    if task == "regression":
        outputs = {
            "p": HistGradientBoostingRegressor(random_state=0)
            .fit(features[is_trained], target[is_trained])
            .predict(features)
        }
    else:
        trees = HistGradientBoostingClassifier(random_state=0).fit(features[is_trained], target[is_trained])
        outputs = {f"p_{k}": column for k, column in zip(trees.classes_, trees.predict_proba(features).T, strict=True)}
    # To select rows by the target is to change the relation.
    return (
        features.assign(year=table["year"], target=target, **outputs),
        list(outputs),
        [s for s in SEGMENTS if name not in s],
    )


def draws(
    table: pd.DataFrame, segments: list[str], arguments: Namespace
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """A new reference from 2015 for each; and half of the current rows from one segment of 2017 and 2018."""
    before, later = (
        rows.drop(columns="year") for rows in (table[table["year"] == 2015], table[table["year"].isin(arguments.years)])
    )
    for repeat, at in np.ndindex(arguments.repeats, min(len(segments), arguments.segments)):
        rng = np.random.default_rng([arguments.seed, repeat, at])
        half = later.sample(arguments.rows // 4, random_state=rng)
        chosen = later.drop(half.index).query(segments[at])
        current = pd.concat([half, chosen.sample(min(len(half), len(chosen)), random_state=rng)])
        yield before.drop(current.index, errors="ignore").sample(arguments.rows, random_state=rng), current


def figures(
    reference: pd.DataFrame, current: pd.DataFrame, outputs: list[str], metrics: list[str]
) -> Iterator[list[float]]:
    """For each metric: the truth, the reference's value, the estimate and its interval. They are `detect`'s own steps,
    less the drift test, and with the trees for classes shared among the metrics.
    """
    hidden, shown = (
        (open_sample(reference, "", None), open_sample(rows, "", None))
        for rows in (current.drop(columns="target"), current)
    )
    options, study = Options(model=Model(outputs, "target")), None
    pool = make_pool(hidden, options, read_structure(hidden, options, None, None))
    for name in metrics:
        unknown, known = (read_outputs(samples, Model(outputs, "target", name)) for samples in (hidden, shown))
        study = make_study(pool, unknown) if study is None or unknown.metric.power else study
        values = [known.metric.value(known.cases(ids)) for ids in np.split(np.arange(len(pool)), [len(reference)])]
        yield [*values[::-1], *estimate(study, unknown, ALPHA)[:3]]


def nannyml_estimates(python: str, task: str, pairs: list[tuple[pd.DataFrame, pd.DataFrame]]) -> list[dict[str, float]]:
    with TemporaryDirectory() as folder:
        for at, (reference, current) in enumerate(pairs):
            reference.to_csv(Path(folder, f"{at}.reference.csv"), index=False)
            current.drop(columns="target").to_csv(Path(folder, f"{at}.csv"), index=False)
        command = [python, Path(__file__).with_name("nannyml_peer.py"), task, folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "estimates.json").read_text())


def errors(arguments: Namespace) -> None:
    rows = []
    for task in arguments.tasks:
        table, outputs, segments = census(arguments.data, task)
        pairs, metrics = (
            list(draws(table, segments, arguments)),
            ["mae", "rmse"] if task == "regression" else CLASSIFICATION,
        )
        found = np.array([list(figures(*pair, outputs, metrics)) for pair in pairs])
        theirs = nannyml_estimates(arguments.nannyml, task, pairs) if arguments.nannyml else [{}]
        for name, (truth, before, value, low, high) in zip(metrics, found.transpose(1, 2, 0), strict=True):
            own, peer, gap = np.abs(value - truth), "-", "-"
            if name in theirs[0]:
                others = np.abs([each[name] for each in theirs] - truth)
                peer, gap = (
                    f"{others.mean():.4f}",
                    f"{(own - others).mean():+.4f} ± {(own - others).std() / len(own) ** 0.5:.4f}",
                )
            covered = f"{np.mean((low <= truth) & (truth <= high)):.0%}"
            rows.append(
                [
                    task,
                    name,
                    len(pairs),
                    f"{np.abs(before - truth).mean():.4f}",
                    f"{own.mean():.4f}",
                    peer,
                    gap,
                    covered,
                ]
            )
    timing.print_table(
        ["task", "metric", "draws", "no change assumed", "estimate", "NannyML", "difference", "90% interval covers"],
        rows,
    )


def _scored(
    table: pd.DataFrame, features: list[str], target: str, trained: pd.Series, make: Callable[..., object]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A model is fitted to half of the ``trained`` rows. Returns the other half, as the reference, and the rest."""
    is_fitted = trained & (np.random.default_rng(0).random(len(table)) < 0.5)
    model = make(random_state=0).fit(table.loc[is_fitted, features], table.loc[is_fitted, target])
    table = table.assign(prediction=model.predict(table[features]))
    return table[trained & ~is_fitted], table[~trained]


def limits(arguments: Namespace) -> None:
    """Each case without its current labels, and with them."""
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

    gas = pd.read_csv(arguments.data / "gas_sensor.csv.gz").drop(columns="concentration")
    bike = pd.read_csv(arguments.data / "bike_hour.csv")
    inputs = ["season", "hr", "holiday", "weekday", "workingday", "weathersit", "temp", "atemp", "hum", "windspeed"]
    bike = bike[["dteday", *inputs, "cnt"]].assign(month=bike["dteday"].str[:7]).drop(columns="dteday")
    table = census(arguments.data, "binary")[0].rename(columns={"p": "prediction"})
    early = bike["month"] < ("2011-03" if arguments.tiny else "2012")
    cases = {
        "gas": (
            *_scored(gas, list(gas.filter(regex=r"^f\d")), "gas", gas["batch"] <= 2, RandomForestClassifier),
            "batch",
            "gas",
        ),
        "bike": (*_scored(bike, inputs, "cnt", early, HistGradientBoostingRegressor), "month", "cnt"),
        "census": (
            table[table["year"] == 2015].sample(arguments.rows, random_state=0),
            table[table["year"] > 2015],
            "year",
            "target",
        ),
    }
    rows = []
    for name, (reference, later, period, target) in cases.items():
        for label, current in list(later.groupby(period))[: 1 if arguments.tiny else None]:
            settings = {
                "model": Model("prediction", target),
                "exclude": period,
                "explain": False,
                "n_jobs": arguments.jobs,
            }
            blind, seen = (
                detect(reference, rows, **settings).impact for rows in (current.drop(columns=target), current)
            )
            interval = "{:.3g} to {:.3g}".format(*blind.interval)
            figures = [
                f"{blind.reference:.3g}",
                f"{blind.estimated:.3g}",
                interval,
                f"{blind.uncovered_share:.0%}",
                blind.is_harmful,
            ]
            parts = [f"{seen.causes[key]:+.2g}" for key in ("mix", "relation", "new_regions")]
            rows.append([name, label, *figures, f"{seen.realised:.3g}", seen.is_harmful, *parts])
    header = [
        "case",
        "period",
        "reference",
        "estimated",
        "interval",
        "uncovered",
        "harmful",
        "realised",
        "harmful, with labels",
    ]
    timing.print_table([*header, "mix", "relation", "new regions"], rows)


def relation(arguments: Namespace) -> None:
    """Both samples are of 2015, so only the mix differs, unless some labels of the young are flipped."""
    table, outputs, segments = census(arguments.data, "binary")
    table, alarms = table[table["year"] == 2015].drop(columns="year"), defaultdict(list)
    for repeat, at in np.ndindex(arguments.repeats, min(len(segments), arguments.segments)):
        rng = np.random.default_rng([arguments.seed, repeat, at])
        reference, half, rest = np.split(rng.permutation(len(table)), [size := arguments.rows // 4, size + size // 2])
        current = pd.concat([table.iloc[half], table.iloc[rest].query(segments[at])[: size // 2]])
        is_flipped = current["AGEP"].between(25, 34) & (rng.random(len(current)) < 0.2)
        for case, rows in (
            ("only the mix changed", current),
            ("a fifth of the labels flipped at ages 25 to 34", current.assign(target=current["target"] ^ is_flipped)),
        ):
            impact = detect(
                table.iloc[reference], rows, model=Model(outputs, "target"), explain=False, n_jobs=arguments.jobs
            ).impact
            alarms[case].append(impact.relation_p_value <= 0.05)
    timing.print_table(
        ["case", "relation found changed"], [[case, f"{sum(hits)} of {len(hits)}"] for case, hits in alarms.items()]
    )


def main() -> None:
    parts = {"errors": errors, "limits": limits, "relation": relation}
    parser = timing.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=list(parts), default="errors")
    parser.add_argument("--tasks", nargs="*", default=["binary", "multiclass", "regression"])
    parser.add_argument("--nannyml", metavar="PYTHON", help="the interpreter of an environment that has NannyML")
    parser.add_argument("--repeats", type=int, default=5, help="draws of each segment")
    parser.add_argument("--segments", type=int, default=len(SEGMENTS))
    parser.add_argument("--years", type=int, nargs="*", default=[2017, 2018])
    parser.add_argument("--rows", type=int, default=10_000, help="of the reference")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = tiny.parse(parser, repeats=1, segments=1, rows=400)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
