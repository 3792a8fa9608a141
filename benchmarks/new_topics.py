"""A class of texts or images that the reference lacks: power, false alarms and the first finding, beside the peers."""

import zlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import trange

from benchmarks import datasets, peers, tiny
from benchmarks.timing import parser, print_table
from benchmarks.vectors import embedded
from mlw_plugins import DriftResult, detect

CIFAR_IMAGES = 7000  # The first of the 10,000, since each takes a fifth of a second to embed.


class Corpus(NamedTuple):
    cells: Any
    labels: np.ndarray
    vectors: np.ndarray
    options: dict[str, dict[str, Any]]  # Ours, by name.


def texts(arguments: Namespace) -> Corpus:
    cells, labels = datasets.banking(arguments.data)
    embedder, vectors = embedded("minilm", cells, arguments.vectors, arguments.jobs)
    return Corpus(cells, labels, vectors, {"minilm": {"embed": embedder}, "no model": {}})


def images(arguments: Namespace) -> Corpus:
    cells, labels = datasets.cifar(arguments.data, 60 if arguments.tiny else CIFAR_IMAGES)
    embedder, vectors = embedded(arguments.model, cells, arguments.vectors, arguments.jobs)
    return Corpus(cells, labels, vectors, {arguments.model: {"embed": embedder}})


def draw(
    rng: np.random.Generator, labels: np.ndarray, new: np.ndarray, each: int, sizes: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Positions, with none twice. The current sample has ``each`` rows of every ``new`` class."""
    planted = [rng.choice(np.flatnonzero(labels == label), each, replace=False) for label in new]
    others = rng.choice(np.flatnonzero(~np.isin(labels, new)), sum(sizes) - each * len(new), replace=False)
    return others[: sizes[0]], rng.permutation(np.concatenate([others[sizes[0] :], *planted]))


def trials(corpus: Corpus, arguments: Namespace, count: int, each: int, n_new: int = 1) -> Iterator[tuple[Any, ...]]:
    """The new classes, and both samples' positions. The first new class cycles through all."""
    classes, sizes = np.unique(corpus.labels), (arguments.reference, arguments.current)
    for trial in trange(count, leave=False, disable=None):
        rng = np.random.default_rng([zlib.crc32(arguments.problem.encode()), each, n_new, trial])
        first = classes[trial % len(classes)]
        new = np.append(first, rng.choice(classes[classes != first], n_new - 1, replace=False))
        yield new, *draw(rng, corpus.labels, new, each, sizes)


def ours(corpus: Corpus, arguments: Namespace, first: np.ndarray, second: np.ndarray) -> dict[str, DriftResult]:
    samples = corpus.cells[first], corpus.cells[second]
    return {name: detect(*samples, n_jobs=arguments.jobs, **options) for name, options in corpus.options.items()}


def theirs(corpus: Corpus, first: np.ndarray, second: np.ndarray) -> dict[str, bool]:
    vectors = corpus.vectors[first], corpus.vectors[second]
    verdicts = {"MMDDrift": peers.mmd_drift(*vectors, 100) < 0.05, **peers.evidently_embeddings(*vectors)}
    if corpus.cells.ndim == 1:
        verdicts |= peers.evidently_text(corpus.cells[first].tolist(), corpus.cells[second].tolist())
    return verdicts


def mean(values: list[Any]) -> Any:
    return float(np.mean(values)) if values else "-"


def one_class(corpus: Corpus, arguments: Namespace, share: float) -> None:
    each = max(1, round(share * arguments.current))
    print(f"One new class as {each} of {arguments.current:,} rows, against {arguments.reference:,}.\n")
    seen: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for trial, (new, first, second) in enumerate(trials(corpus, arguments, arguments.trials, each)):
        for name, result in ours(corpus, arguments, first, second).items():
            own, mark = seen[name], (result.findings or result.landmarks)[0]
            own["power"].append(result.is_drift)
            own["odd" if new[0] % 2 else "even"].append(result.is_drift)
            own["landmark"].append(mark.sample == "current" and corpus.labels[second[mark.position]] == new[0])
            own["found"] += [bool(result.findings)] * result.is_drift
            if result.findings:
                inside = corpus.labels[second][mark.contains(corpus.cells[second])]
                own["purity"].append(np.sum(inside == new[0]) / max(1, len(inside)))
        for name, verdict in (
            {} if arguments.peers < 1 or trial % arguments.peers else theirs(corpus, first, second)
        ).items():
            seen[name]["power"].append(verdict)
    for trial, (_, first, second) in enumerate(trials(corpus, arguments, arguments.nulls, 0)):
        for name, options in corpus.options.items():
            result = detect(corpus.cells[first], corpus.cells[second], explain=False, n_jobs=arguments.jobs, **options)
            seen[name]["alarms"].append(result.is_drift)
        for name, verdict in (
            {} if arguments.peers < 1 or trial % arguments.peers else theirs(corpus, first, second)
        ).items():
            seen[name]["alarms"].append(verdict)
    header = ["test", "false alarms", "trials", "power", "on odd classes", "alarms with a finding"]
    rows = [
        [name, f"{sum(own['alarms'])} of {len(own['alarms'])}", len(own["power"])]
        + [mean(own[key]) for key in ("power", "odd", "found", "purity", "landmark")]
        for name, own in seen.items()
    ]
    print_table([*header, "first finding's purity", "landmark in the class"], rows)


def several_classes(corpus: Corpus, arguments: Namespace) -> None:
    each = max(1, round(0.035 * arguments.current))
    print(f"Three new classes, each as {each} of {arguments.current:,} rows; {arguments.trials} trials.\n")
    seen = defaultdict(list)
    for new, first, second in trials(corpus, arguments, arguments.trials, each, 3):
        for name, result in ours(corpus, arguments, first, second).items():
            held = [corpus.labels[second][finding.contains(corpus.cells[second])] for finding in result.findings]
            leading = [pd.Series(labels).mode()[0] if len(labels) else None for labels in held]
            n_found = len(set(leading) & set(new))
            seen[name].append([n_found, n_found == 3, len(leading) - n_found])
    rows = [[name, *np.mean(values, axis=0).tolist()] for name, values in seen.items()]
    print_table(["test", "classes that lead a finding", "all three do", "other findings"], rows)


PROBLEMS: dict[str, Callable[[Namespace], None]] = {
    "intent": lambda arguments: one_class(texts(arguments), arguments, arguments.share or 0.02),
    "intents": lambda arguments: several_classes(texts(arguments), arguments),
    "image": lambda arguments: one_class(images(arguments), arguments, arguments.share or 0.03),
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("problem", nargs="?", choices=PROBLEMS, default="intent")
    options.add_argument("--reference", type=int, default=1000, help="its rows")
    options.add_argument("--current", type=int, default=1000, help="its rows")
    options.add_argument("--share", type=float, help="of the new class; by default 0.02 of texts and 0.03 of images")
    options.add_argument("--trials", type=int, default=154)
    options.add_argument("--nulls", type=int, default=200, help="trials without drift")
    options.add_argument(
        "--peers", type=int, default=5, help="they are slow, and get one trial in this many; 0 for none"
    )
    options.add_argument("--model", default="dinov2", help="for images")
    options.add_argument("--vectors", type=Path, help="a folder in which to keep the models' vectors")
    options.add_argument("--jobs", type=int, default=1)
    arguments = tiny.parse(options, reference=24, current=24, trials=1, nulls=1, peers=1, model="resnet18")
    PROBLEMS[arguments.problem](arguments)


if __name__ == "__main__":
    main()
