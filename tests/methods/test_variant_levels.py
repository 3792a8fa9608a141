"""False alarms of the settings that are not a method's default."""

import numpy as np
import pytest
from scipy import stats

from mlw_plugins import ME1, MMD, MMLW, MaxSlicedBures
from tests.methods.draws import run

PAIRS = 400
VARIANTS = {
    "mmlw fixed": MMLW(3),
    "mmlw knee": MMLW("knee", max_landmarks=8),
    "mmlw me": MMLW(statistic="me", max_landmarks=8),
    "me1 split": ME1(split=0.5),
    "me1 paired": ME1(paired=True),
    "me1 paired split": ME1(split=0.5, paired=True),
    "mmd laplacian": MMD("laplacian"),
    "bures one side, gradient": MaxSlicedBures(side="under", solver="gradient"),
    "bures kernel": MaxSlicedBures("gaussian", side="over", split=0.25),
    "bures fourier": MaxSlicedBures("laplacian", 12, side="over"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_level(name):
    """The rows have heavy tails and ties. Too few alarms would be a fault too."""
    alarms = 0
    for seed in range(PAIRS):
        x, y = np.random.default_rng(seed).standard_t(2, size=(2, 40, 3)).round()
        alarms += run(x, y, VARIANTS[name], seed=seed).is_drift
    least, most = stats.binom.ppf([0.0001, 0.999], PAIRS, 0.05)
    print(f"{name}: {alarms} alarms in {PAIRS} pairs")
    assert least <= alarms <= most
