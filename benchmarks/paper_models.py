"""The rows of the paper's tables 5 and 6 that need a pretrained model, with the nearest models at hand."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets, tiny
from benchmarks import paper_figures as paper
from benchmarks.new_topics import CIFAR_IMAGES
from benchmarks.paper_images import Labelled
from benchmarks.paper_tables import UNSPLIT, beside, fewer, measure
from benchmarks.problems import Draw
from benchmarks.timing import parser, print_table
from benchmarks.vectors import embedded

_MNIST_IMAGES, _TINY_IMAGES = 5500, 20
_TRAINING_SHARE = 1 / 7


def knocked_out(rng: np.random.Generator, trial: int, *, source: Labelled, rows: int) -> Draw:
    """Both samples come from one set of images, with none twice. One class, cycling by trial, is half as likely."""
    changed = trial % 10
    first = datasets.draw_by_class(rng, source.labels, np.full(10, 0.1), rows)
    second = datasets.draw_by_class(rng, source.labels, datasets.class_shares(changed, 0.05), rows, first)
    in_drift = {"reference": source.labels[first] == changed, "current": source.labels[second] == changed}
    return Draw(source.rows[first], source.rows[second], in_drift)


def representations(arguments: Namespace) -> Iterator[tuple[str, Labelled, dict[int, list[float]]]]:
    """Each with its name, and the paper's figures by size."""
    from sklearn.linear_model import LogisticRegression

    def vectors(model: str, images: np.ndarray, labels: np.ndarray) -> Labelled:
        if not arguments.tiny:
            return Labelled(embedded(model, images, arguments.vectors, arguments.jobs)[1], labels)
        few = embedded("resnet18", images[:_TINY_IMAGES], None)[1]
        return Labelled(few.repeat(10, axis=0), labels[:_TINY_IMAGES].repeat(10))

    images, labels = datasets.mnist(arguments.data, "test")
    digits = vectors("resnet18", images[:_MNIST_IMAGES].reshape(-1, 28, 28), labels[:_MNIST_IMAGES])
    photos = vectors("dinov2", *datasets.cifar(arguments.data, CIFAR_IMAGES))
    for name, model, source in (("MNIST", "ResNet-18", digits), ("CIFAR-10", "DINOv2", photos)):
        yield f"{name}, {model}", source, {size: row for (data, size), row in paper.CLIP.items() if data == name}

    cut = round(_TRAINING_SHARE * len(photos.labels))
    order = np.arange(len(photos.labels)).reshape(-1, 10).T.ravel()
    training, rest = order[:cut], order[cut:]
    classifier = LogisticRegression(C=100, max_iter=1000).fit(photos.rows[training], photos.labels[training])
    print(f"The classifier's accuracy is {classifier.score(photos.rows[rest], photos.labels[rest]):.2f}.\n")
    figures = {size: row for (*key, size), row in paper.KNOCKOUT.items() if key == ["CIFAR-10", "softmax"]}
    yield "CIFAR-10, softmax", Labelled(classifier.predict_proba(photos.rows[rest]), photos.labels[rest]), figures


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=100, help="half as many at 2,000 rows")
    options.add_argument("--vectors", type=Path, help="a folder in which to keep the models' vectors")
    options.add_argument("--jobs", type=int, default=1)
    arguments = tiny.parse(options, trials=1)
    rows = []
    for name, source, figures in representations(arguments):
        for size, theirs in figures.items():
            trials = fewer(arguments.trials) if size == 2000 else arguments.trials
            draw = partial(knocked_out, source=source, rows=30 if arguments.tiny else size)
            ours = np.concatenate(measure(f"{name} {size}", draw, UNSPLIT, trials, arguments))
            rows.append([name, size, trials, *beside(ours, theirs)])
    print_table(["data", "rows", "trials", *UNSPLIT, *(f"{name} landmark" for name in UNSPLIT)], rows)


if __name__ == "__main__":
    main()
