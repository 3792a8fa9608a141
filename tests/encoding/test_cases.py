import pytest

from mlw_plugins import detect
from tests.encoding.cases import cases, check


@pytest.mark.parametrize("case", cases(), ids=str)
def test_awkward_input(case):
    check(case, lambda reference, current: detect(reference, current, n_jobs=1).to_dict())
