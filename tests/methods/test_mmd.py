import numpy as np
import pytest
from numpy.testing import assert_allclose

from mlw_plugins import MMD
from tests.methods import oracles
from tests.methods.draws import drifted, landmark_ids, plan, run, statistics


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("name", ["gaussian", "laplacian"])
def test_against_the_oracle(name, approximate):
    """So few rows are all candidates, which makes the linear form's projection exact."""
    x, y = drifted(0)
    kernel, drawn = oracles.kernel_matrix(np.vstack([x, y]), name), plan(x, y, approximate=approximate)
    result = run(x, y, MMD(name), approximate=approximate)
    assert_allclose(statistics(result), [oracles.mmd(kernel, a, b) for a, b in drawn.labellings], rtol=1e-3)
    witness = np.abs(kernel[:, :45].mean(axis=1) - kernel[:, 45:].mean(axis=1))
    assert landmark_ids(result) == np.argsort(-witness)[:5].tolist()
    assert_allclose([mark.score for mark in result.landmarks], np.sort(witness)[:-6:-1], rtol=1e-4)


def test_blocks_of_unequal_size():
    x, y = drifted(1)
    kernel, drawn = oracles.kernel_matrix(np.vstack([x, y])), plan(x, y, block_length=4)
    assert len({len(a) for a, _ in drawn.labellings}) > 1
    expected = [oracles.mmd(kernel, a, b) for a, b in drawn.labellings]
    assert_allclose(statistics(run(x, y, MMD(), block_length=4)), expected, rtol=1e-4)
