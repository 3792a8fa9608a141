"""The mean run time with no drift, over references, through the public interface."""

import numpy as np
import pytest

from benchmarks.online_run_length import mean_run_time, ours
from tests.pipelines.online.helpers import gaussian, orders

pytestmark = pytest.mark.slow


def photograph_patches(seed, n_rows):
    """Real rows: squares of 3 by 3 pixels from a photograph that comes with scikit-learn."""
    from sklearn.datasets import load_sample_image

    patches = np.lib.stride_tricks.sliding_window_view(load_sample_image("china.jpg"), (3, 3, 3))[:, :, 0]
    rng = np.random.default_rng(seed)
    return patches[rng.integers(len(patches), size=n_rows), rng.integers(patches.shape[1], size=n_rows)]


@pytest.mark.parametrize(
    ("draw", "n_rows", "window_size", "ert"),
    [
        (lambda seed, n: gaussian(seed, n, 20), 1000, 20, 150),
        (lambda seed, n: gaussian(seed, n, 1), 300, 5, 25),
        (lambda seed, n: gaussian(seed, n, 1) > 0.5, 800, 8, 60),
        (lambda seed, n: orders(seed, n).to_dict("records"), 500, 15, 50),
        (photograph_patches, 800, 10, 80),
    ],
    ids=["gaussian", "small", "binary", "table", "photograph"],
)
def test_mean_run_time_is_within_a_fifth_of_ert(draw, n_rows, window_size, ert):
    means = []
    for seed in range(12):
        rows = draw(seed, n_rows + 40 * ert)
        means.append(mean_run_time(*ours(rows[:n_rows], ert, window_size, seed), rows[n_rows:]))
    assert np.mean(means) == pytest.approx(ert, rel=0.2)
