"""MNIST and CIFAR-10 as pixels or as a classifier's softmax outputs, and draws with one class's share changed."""

import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.problems import Draw


class Labelled(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray


@cache
def _parts(folder: Path, dataset: str) -> tuple[Labelled, Labelled, Labelled]:
    """Images for the classifier, the reference and the current sample. Outputs on training images would drift."""
    if dataset == "MNIST":
        (images, labels), cuts = datasets.mnist(folder), [1 / 3]
    else:
        with np.load(folder / "cifar10.npz") as file:
            images, labels, cuts = file["images"].reshape(-1, 3072), file["labels"], [0.4, 0.7]
    order = np.random.default_rng(0).permutation(len(labels))
    parts = [(images[part], labels[part]) for part in np.split(order, [round(cut * len(order)) for cut in cuts])]
    if dataset == "MNIST":
        parts.append(datasets.mnist(folder, "test"))
    training, first, second = (Labelled(rows / np.float32(255), labels) for rows, labels in parts)
    return training, first, second


@cache
def sources(folder: Path, dataset: str, representation: str) -> tuple[Labelled, Labelled]:
    """The rows from which the reference and the current sample are drawn."""
    training, first, second = _parts(folder, dataset)
    if representation == "pixels":
        return first, second
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(PCA(64, random_state=0), MLPClassifier((256,), max_iter=20, random_state=0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(*training)
    first, second = (Labelled(model.predict_proba(rows), labels) for rows, labels in (first, second))
    return first, second


def changed_share(
    rng: np.random.Generator, trial: int, *, pair: tuple[Labelled, Labelled], rows: int, share: float
) -> Draw:
    """Classes are equally likely in the reference. In the current sample one, cycling by trial, has ``share``."""
    changed = trial % 10
    first = datasets.draw_by_class(rng, pair[0].labels, np.full(10, 0.1), rows)
    second = datasets.draw_by_class(rng, pair[1].labels, datasets.class_shares(changed, share), rows)
    in_drift = {"reference": pair[0].labels[first] == changed, "current": pair[1].labels[second] == changed}
    return Draw(pair[0].rows[first], pair[1].rows[second], in_drift)
