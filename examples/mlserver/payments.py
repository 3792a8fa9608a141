"""Made-up card payments."""

import numpy as np
import pandas as pd


def payments(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3, 0.7, n_rows).round(2),
            "items": 1 + rng.poisson(2, n_rows),
            "channel": rng.choice(["app", "shop", "web"], n_rows),
        }
    )
