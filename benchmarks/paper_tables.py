"""Tables 1, 2, 4, 5, 6 and 7 of the max landmark Wasserstein paper: our figures, with the paper's in brackets."""

import zlib
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from tqdm import trange

from benchmarks import paper_figures as paper
from benchmarks import problems, tiny
from benchmarks.paper_images import changed_share, sources
from benchmarks.problems import Draw
from benchmarks.timing import parser, print_table
from mlw_plugins import ME1, MLW, MMD, MMLW, detect

METHODS = {
    "MMD": MMD(),
    "ME1": ME1(paired=True),
    "MLW": MLW(),
    "ME1, split": ME1(paired=True, split=0.5),
    "MLW, split": MLW(split=0.5),
    **{f"MMLW, {count}": MMLW(count) for count in (2, 3, 4, 13, "knee", "power")},
    "ME on MMLW's landmarks": MMLW(statistic="me"),
}
UNSPLIT = ["MMD", "ME1", "MLW"]

Drawer = Callable[[np.random.Generator, int], Draw]


def measure(
    setting: str, draw: Drawer, names: Sequence[str], trials: int, arguments: Namespace, n_permutations: int = 100
) -> tuple[np.ndarray, np.ndarray]:
    """Each method's power, and how often its first landmark lies in the drift, on the same draws."""
    hits = np.zeros((2, len(names)))
    for trial in trange(trials, desc=setting, leave=False, disable=None):
        drawn = draw(np.random.default_rng([zlib.crc32(setting.encode()), trial]), trial)
        options = {"n_permutations": n_permutations, "seed": trial, "n_jobs": arguments.jobs}
        options |= {"explain": False, "approximate": False}
        for at, name in enumerate(names):
            result = detect(drawn.reference, drawn.current, method=METHODS[name], **options)
            first = result.landmarks[0]
            hits[:, at] += result.is_drift, drawn.in_drift is not None and drawn.in_drift[first.sample][first.position]
    return hits[0] / trials, hits[1] / trials


def beside(ours: Sequence[float], theirs: Sequence[float]) -> list[str]:
    return [f"{a:.2f} ({b:.2f})" for a, b in zip(ours, theirs, strict=True)]


def outlying_modes(rng: np.random.Generator, trial: int, *, modes: int, variance: float) -> Draw:
    reference, current = rng.normal(size=(2, 250))
    moved = rng.random(250) < 0.1
    current[moved] = rng.choice([4, -4][:modes], moved.sum()) + np.sqrt(variance) * current[moved]
    return Draw(reference, current)


def table_1(arguments: Namespace) -> None:
    print(f"Table 1. Power on outlying modes, 250 rows in each sample, {arguments.trials} trials.\n")
    settings = {f"{modes} at variance {variance}": (modes, variance) for modes, variance in paper.TOY_SETTINGS}
    columns = [
        measure(name, partial(outlying_modes, modes=m, variance=v), list(paper.TOY), arguments.trials, arguments)[0]
        for name, (m, v) in settings.items()
    ]
    rows = zip(paper.TOY.items(), np.transpose(columns), strict=True)
    print_table(["modes", *settings], [[name, *beside(ours, theirs)] for (name, theirs), ours in rows])


def tables_2_and_4(arguments: Namespace) -> None:
    print(f"Tables 2 and 4. One MNIST digit has share 0.235; {arguments.trials} trials, cycling through the digits.\n")
    names, rows = list(paper.OVER_POWER[200]), []
    # The paper may count one half of a split, so twice its smaller size is tried too.
    for size, stated in (200, 200), (400, 200), (500, 500):
        draw = partial(
            changed_share, pair=sources(arguments.data, "MNIST", "pixels"), rows=n_rows(size, arguments), share=0.235
        )
        power, accuracy = measure(f"over {size}", draw, names, arguments.trials, arguments)
        theirs = [*paper.OVER_POWER[stated].values(), *paper.OVER_ACCURACY[stated].values()]
        rows.append([f"{size} ({stated})", *beside([*power, *accuracy[:3]], theirs)])
    print_table(["rows", *names, *(f"{name} landmark" for name in UNSPLIT)], rows)


def tables_5_and_6(arguments: Namespace) -> None:
    print("Tables 5 and 6. One class has share 0.05, cycling through the classes.\n")
    rows = []
    for (dataset, representation, size), theirs in paper.KNOCKOUT.items():
        is_costly = size == 2000 or (dataset, representation) == ("CIFAR-10", "pixels")
        trials = fewer(arguments.trials) if is_costly else arguments.trials
        draw = partial(
            changed_share,
            pair=sources(arguments.data, dataset, representation),
            rows=n_rows(size, arguments),
            share=0.05,
        )
        ours = np.concatenate(measure(f"{dataset} {representation} {size}", draw, UNSPLIT, trials, arguments))
        rows.append([f"{dataset} {representation}", size, trials, *beside(ours, theirs)])
    print_table(["data", "rows", "trials", *UNSPLIT, *(f"{name} landmark" for name in UNSPLIT)], rows)

    draw = partial(
        changed_share, pair=sources(arguments.data, "MNIST", "pixels"), rows=n_rows(1000, arguments), share=0.1
    )
    trials = fewer(arguments.trials)
    alarms = measure("unchanged", draw, UNSPLIT, trials, arguments)[0]
    print(f"MNIST's training and test pixels with no class changed, 1,000 rows, {trials} trials:", end=" ")
    print(", ".join(f"{name} rejects {share:.2f}" for name, share in zip(UNSPLIT, alarms, strict=True)) + ".")
    for dataset in "MNIST", "CIFAR-10":
        outputs, labels = sources(arguments.data, dataset, "softmax")[1]
        print(f"The {dataset} classifier's accuracy is {np.mean(outputs.argmax(axis=1) == labels):.2f}.")
    print()


def table_7(arguments: Namespace) -> None:
    print("Table 7. Power on Higgs. A column's size is one half of the split, so each sample has twice as many rows.\n")
    rows = []
    for size in arguments.higgs:
        trials = fewer(arguments.trials) if size > 2000 else arguments.trials
        draw = partial(problems.higgs, folder=arguments.data, rows=n_rows(2 * size, arguments))
        power = measure(f"higgs {size}", draw, list(paper.HIGGS), trials, arguments, n_permutations=300)[0]
        theirs = [figures[paper.HIGGS_COLUMNS.index(size)] for figures in paper.HIGGS.values()]
        rows.append([size, trials, *beside(power, theirs)])
    print_table(["size", "trials", *paper.HIGGS], rows)


def n_rows(stated: int, arguments: Namespace) -> int:
    return 40 if arguments.tiny else stated


def fewer(trials: int) -> int:
    """Half, for the costly settings; a multiple of ten, so that every class has its turn."""
    return min(trials, max(10, trials // 20 * 10))


TABLES = {1: table_1, 2: tables_2_and_4, 4: tables_2_and_4, 5: tables_5_and_6, 6: tables_5_and_6, 7: table_7}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tables", type=int, nargs="+", choices=TABLES, default=list(TABLES))
    options.add_argument("--trials", type=int, default=100, help="costly settings get half as many")
    options.add_argument("--higgs", type=int, nargs="+", choices=paper.HIGGS_COLUMNS, default=[1000, 2000, 3000])
    options.add_argument("--jobs", type=int, help="threads; by default, one for each core")
    arguments = tiny.parse(options, trials=1, higgs=[1000])
    for table in dict.fromkeys(TABLES[number] for number in arguments.tables):
        table(arguments)


if __name__ == "__main__":
    main()
