"""Data for the online tests, and a slow statistic that shares no code with the package."""

import numpy as np
import pandas as pd

QUICK = {"ert": 200, "window_size": 10, "n_runs": 200}


def gaussian(seed, n_rows, width=4):
    return np.random.default_rng(seed).normal(size=(n_rows, width))


def orders(seed, n_rows):
    """A table with a skewed number, a gappy number, a category, a flag and an id."""
    rng = np.random.default_rng(seed)
    columns = {
        "price": rng.lognormal(3, 0.6, n_rows),
        "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 10, n_rows)),
        "city": rng.choice(["Oslo", "Lima", "Pune", "Kobe"], n_rows, p=[0.5, 0.3, 0.15, 0.05]),
        "member": rng.random(n_rows) < 0.4,
        "order_id": [f"order-{seed}-{at}" for at in range(n_rows)],
    }
    return pd.DataFrame(columns, index=[f"label-{seed}-{at}" for at in range(n_rows)])


def statistics(detector, rows):
    return [detector.update(row).statistic for row in rows]


def first_alarm(detector, rows):
    return next((result for result in map(detector.update, rows) if result.is_drift), None)


def naive_parts(reference, window, landmarks, sigma):
    """Of plain arrays: the largest standardised local mean, and the distance between means in the landmarks' span."""

    def kernel(rows, width):
        return np.exp(-((rows[:, None] - landmarks[None]) ** 2).sum(axis=2) / (2 * width**2))

    def local(rows):
        return np.hstack([kernel(rows, sigma), kernel(rows, sigma / 2), kernel(rows, sigma / 4), rows])

    n, size = len(reference), len(window)
    largest = 0.0
    for old, new in zip(local(reference).T, local(window).T, strict=True):
        old, new = (np.clip((values - old.mean()) / old.std(), -4, 4) for values in (old, new))
        margin = (abs(np.mean((old - old.mean()) ** 3)) + 4**3 / n) / (old.var() + 4**2 / n)
        largest = max(largest, size * abs(new.mean() - old.mean()) / (np.sqrt(size * old.var()) + margin))

    # Kernel PCA of the landmarks, with each axis divided by the landmarks' own spread along it, and a ridge.
    eigenvalues, vectors = np.linalg.eigh(gram := kernel(landmarks, sigma))
    axes = (vectors / np.sqrt(abs(eigenvalues)))[:, eigenvalues > 1e-6 * eigenvalues.max()]
    variances = (gram @ axes).var(axis=0)
    old, new = (
        kernel(rows, sigma) @ axes / np.sqrt(variances + 0.005 * variances.sum()) for rows in (reference, window)
    )
    old, new = (np.clip((values - old.mean(axis=0)) / old.std(axis=0).max(), -4, 4) for values in (old, new))
    return largest, np.sqrt(size * ((new.mean(axis=0) - old.mean(axis=0)) ** 2).sum() / old.var(axis=0).sum())
