import numpy as np
import pytest

from mlw_plugins.permutation import step_down as module
from mlw_plugins.permutation.step_down import step_down
from tests.helpers import assert_level


def slow_step_down(statistics):
    """Each hypothesis in turn, the strongest first, against the largest of those that are left."""
    adjusted, left, floor = {}, sorted(range(len(statistics)), key=lambda at: -statistics[at][0]), 0
    while left:
        largest = [max(column) for column in zip(*(statistics[at] for at in left), strict=True)]
        floor = max(floor, sum(value >= statistics[left[0]][0] for value in largest) / len(largest))
        adjusted[left.pop(0)] = floor
    return [adjusted[at] for at in range(len(statistics))]


@pytest.mark.parametrize("cells", [2**18, 100])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_definition_ties_included(seed, cells, monkeypatch):
    monkeypatch.setattr(module, "_CELLS", cells)
    statistics = np.random.default_rng(seed).integers(-20, 20, (12, 40)).astype(float)
    statistics[:4, 0] += 15
    adjusted, alone = step_down(statistics)
    assert adjusted.tolist() == slow_step_down(statistics.tolist())
    assert alone.tolist() == [np.mean(row >= row[0]) for row in statistics]


def test_true_hypotheses_keep_the_level_beside_a_false_one():
    rng, smallest = np.random.default_rng(0), []
    for _ in range(1000):
        statistics = rng.normal(size=(10, 40)) + rng.normal(size=40)
        statistics[0, 0] += 10
        smallest.append(step_down(statistics)[0][1:].min())
    assert_level(smallest)


def test_a_statistic_that_is_not_finite_gives_no_verdict():
    with pytest.raises(FloatingPointError):
        step_down(np.array([[1.0, 2.0], [1.0, np.nan]]))
