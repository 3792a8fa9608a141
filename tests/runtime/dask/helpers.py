import time
from functools import cache

import numpy as np
import pandas as pd

from mlw_plugins import detect

LINEAR = {"approximate": True, "n_permutations": 39}


def arrays(n_rows=1100):
    """Enough rows for ten blocks, which is more than one batch of a fold."""
    reference, current = np.random.default_rng(0).normal(size=(2, n_rows, 4))
    current[300:360] += 4
    return reference, current[:-41]


def tables():
    rng = np.random.default_rng(1)
    return [
        pd.DataFrame(values, columns=list("abcd"), index=np.arange(len(values)) + 5000).assign(
            plan=rng.choice(np.array(["basic", "plus", None]), len(values)),
            size=pd.Categorical(rng.choice(["small", "large"], len(values))),
            visits=rng.integers(0, 9, len(values)),
            customer=[f"{side}{row // 3}" for row in range(len(values))],
            error=rng.uniform(size=len(values)),
        )
        for side, values in zip("rc", arrays(), strict=True)
    ]


TABLE_OPTIONS = {"groups": "customer", "describe": "error", **LINEAR}


@cache
def on_one_machine(kind, method="fused"):
    samples, options = (arrays(), LINEAR) if kind == "arrays" else (tables(), TABLE_OPTIONS)
    return detect(*samples, method=method, **options)


def assert_same(result, expected):
    """To the last bit: the statistic, its null distribution, landmarks, findings, row scores and warnings."""
    assert result.to_dict(row_scores=True) == expected.to_dict(row_scores=True)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def task_keys(client):
    return client.run_on_scheduler(lambda dask_scheduler: list(map(str, dask_scheduler.tasks)))
