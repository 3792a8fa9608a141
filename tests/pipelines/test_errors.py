"""Bad input is refused with the cause and the cure."""

import numpy as np
import pytest

from mlw_plugins import MLW, Detector, InputError, MissingExtraError, detect, mlw_distance
from mlw_plugins.hosting import require
from tests.helpers import customers, normal_pair

X, Y = normal_pair(0, 30, 20, 3)
TABLE = customers(np.random.default_rng(0), 40)
MILLION = np.broadcast_to(0.0, (1_000_000, 32))

REFUSED = {
    "current data is empty. Pass at least one row": lambda: detect(X, Y[:0]),
    "reference is empty": lambda: Detector([]),
    "reference is None": lambda: detect(None, Y),
    r"\(3 columns\).*\(2 columns\). Give both": lambda: detect(X, Y[:, :2]),
    "p is 0.5.*at least 1": lambda: MLW(p=0.5),
    "p is inf": lambda: MLW(p=np.inf),
    "sigma is 0. Use a positive": lambda: MLW(sigma=0),
    "sigma is -1": lambda: mlw_distance(X, Y, sigma=-1),
    "out of all proportion": lambda: detect(X, Y, method=MLW(sigma=1e-12)),
    "kernel is 'rbf'. Use one of 'gaussian'": lambda: MLW(kernel="rbf"),
    "split is 1. Use a number strictly between": lambda: MLW(split=1),
    "fewer than two .* rows. Use more rows": lambda: detect(X, Y[:2], method=MLW(split=0.5)),
    "x_weights has a negative": lambda: mlw_distance(X, Y, x_weights=np.arange(30) - 1),
    "y_weights has shape .* one weight for each row": lambda: mlw_distance(X, Y, y_weights=[1, 2]),
    "n_permutations=18, no p-value can reach alpha=0.05. Use at least 19": lambda: detect(X, Y, n_permutations=18),
    "alpha is 5": lambda: detect(X, Y, alpha=5),
    "seed is -1": lambda: detect(X, Y, seed=-1),
    "n_jobs is 0": lambda: detect(X, Y, n_jobs=0),
    "min_effect is 5": lambda: detect(X, Y, min_effect=5),
    "method is 'ks'. Use one of 'fused'": lambda: detect(X, Y, method="ks"),
    "returned shape": lambda: detect(X, Y, method=MLW(kernel=lambda a, b: np.ones(3))),
    "returned NaN": lambda: detect(X, Y, method=MLW(kernel=lambda a, b: np.full((len(a), len(b)), np.nan))),
    "every value is missing": lambda: detect(X * np.nan, Y * np.nan),
    "describe names 'eror'": lambda: detect(TABLE, TABLE, describe="eror"),
    "is not a table": lambda: detect(X, Y, describe=["error"]),
    "explain=False": lambda: detect(X, Y, explain=False).landmarks[0].contains(X),
    "limit is 250,000. Use n_candidates='auto'": lambda: detect(MILLION, MILLION, method=MLW(n_candidates=None)),
    "Leave approximate out": lambda: detect(MILLION, MILLION, approximate=False),
    "budget is 10 MiB. Raise memory_budget": lambda: detect(MILLION, MILLION, memory_budget=10 * 2**20),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message):
    with pytest.raises(InputError, match=message):
        REFUSED[message]()


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'min_effect'"):
        detect(X, Y, min_efect=0.1)


def test_samples_too_small_to_reach_alpha_get_a_warning():
    assert "Use more rows" in " ".join(detect([0.0, 0.1], [5.0, 5.1]).warnings)


def test_a_missing_extra_names_itself():
    with pytest.raises(MissingExtraError, match=r"\[plot\]"):
        require("a_module_that_is_not_installed", "plot")
