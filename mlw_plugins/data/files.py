"""Files as sources of rows."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from mlw_plugins.data.sources import InMemory, Source


def open_file(path: str | os.PathLike[str]) -> Source:
    path = Path(path)
    if path.suffix.lower() == ".npy":
        return InMemory(np.load(path, mmap_mode="r"))
    return InMemory(pd.read_parquet(path) if path.suffix.lower() == ".parquet" else pd.read_csv(path))
