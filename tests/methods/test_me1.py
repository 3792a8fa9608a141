import numpy as np
import pytest
from numpy.testing import assert_allclose

from mlw_plugins import ME1, InputError, detect
from tests.methods import oracles
from tests.methods.draws import drifted, landmark_ids, plan, run, statistics


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("split", [None, 0.4])
@pytest.mark.parametrize("paired", [False, True])
def test_against_the_oracle(paired, split, approximate):
    x, y = drifted(0, 45, 45 if paired else 30)
    kernel = oracles.kernel_matrix(np.vstack([x, y]))
    drawn = plan(x, y, split, paired=paired, approximate=approximate)

    def measure(a, b, centres):
        if paired:
            return oracles.squared_paired(*(kernel[np.ix_(s[np.argsort(s % 45)], centres)] for s in (a, b)))
        return oracles.squared_welch(kernel[np.ix_(a, centres)], kernel[np.ix_(b, centres)])

    result = run(x, y, ME1(split, paired), approximate=approximate)
    candidates = np.concatenate(drawn.training)
    observed = measure(*drawn.training, candidates)
    assert landmark_ids(result) == [candidates[np.argmax(observed)]]
    assert result.landmarks[0].score == pytest.approx(observed.max(), rel=1e-4)
    centres = candidates if split is None else landmark_ids(result)
    expected = [measure(a, b, centres).max() for a, b in drawn.labellings]
    assert_allclose(statistics(result), expected, rtol=1e-3, atol=1e-5)


def test_pairing_finds_a_small_change_in_each_row():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100, 3))
    y = x + rng.normal(0.03, 0.03, size=x.shape)
    assert run(x, y, ME1(paired=True)).is_drift
    assert not run(x, y, ME1()).is_drift


@pytest.mark.parametrize("paired", [False, True])
def test_samples_without_variance(paired):
    assert run(np.zeros(30), np.ones(30), ME1(paired=paired)).is_drift
    assert run(np.ones(30), np.ones(30), ME1(paired=paired)).p_value == 1


def test_regions_are_tested_within_pairs():
    """Twelve rows cross a gap. That is nothing between two free samples, but no row crosses the other way."""
    x = np.repeat([0.0, 1.0], 100)
    y = np.where(np.arange(200) < 12, 1.0, x)
    result = detect(x, y, method=ME1(paired=True))
    assert result.findings[0].p_value <= 0.01
    assert abs(result.findings[0].current_share - result.findings[0].reference_share) == pytest.approx(0.06)
    assert not detect(x, y, method=ME1()).is_drift


def test_pairs_need_equal_sizes():
    with pytest.raises(InputError, match="45 and 35 rows"):
        run(*drifted(0), ME1(paired=True))
