"""Data, models and classes for the adapter's tests. Importing this skips a test module if the host is absent."""

from functools import partial

import numpy as np
import pytest

pytest.importorskip("alibi_detect")

from mlw_alibi import LandmarkDrift, MaxSlicedBuresDrift, ME1Drift, MLWDrift, MMLWDrift

CLASSES = [LandmarkDrift, MLWDrift, MMLWDrift, ME1Drift, MaxSlicedBuresDrift]
ROWS = 60


def images(seed, size=ROWS, moved=False):
    """Moved images are brighter, and three times as varied."""
    rows = np.random.default_rng(seed).normal(size=(size, 2, 3)).astype(np.float32)
    return 3 * rows + 6 if moved else rows


def sentences(seed, size=ROWS, moved=False):
    words = ["refund", "fee", "card", "lost", "why"] + 15 * ["zzz"] * moved
    return [" ".join(np.random.default_rng([seed, at]).choice(words, 12)) for at in range(size)]


def row_sums(rows):
    return np.asarray(rows).sum(axis=2)


def letter_counts(texts):
    return np.array([[text.count(letter) for letter in "aeouz"] for text in texts], dtype=np.float32)


def torch_encoder(**keywords):
    """A real network, behind the host's own helpers."""
    torch = pytest.importorskip("torch")
    from alibi_detect.cd.pytorch import HiddenOutput, preprocess_drift

    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(6, 4), torch.nn.Linear(4, 2))
    return partial(preprocess_drift, model=HiddenOutput(model, layer=-1).eval(), device="cpu", **keywords)


def cauchy(x, y):
    """Works on tensors and on arrays."""
    x, y = x.reshape(len(x), 1, -1), y.reshape(1, len(y), -1)
    return 1 / (1 + ((x - y) ** 2).sum(-1) / 8)


def answers(detector, batches):
    """All that ``predict`` says about each batch in turn, as plain values."""
    from mlw_plugins.hosting import to_plain

    return [to_plain(detector.predict(batch)["data"]) | {"n": detector.n} for batch in batches]
