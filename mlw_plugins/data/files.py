"""Files as sources of rows."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from mlw_plugins.data.csv_cells import read_csv
from mlw_plugins.data.csv_layout import CsvFormat
from mlw_plugins.data.parquet import open_parquet
from mlw_plugins.data.sources import InMemory, Source
from mlw_plugins.errors import InputError

_OTHER_FORMATS = ".arrow .avro .feather .h5 .json .jsonl .npz .ods .orc .pickle .pkl .pt .xls .xlsx .zip .zst"


def open_file(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8-sig",
    skip_rows: int = 0,
    header: bool | None = None,
) -> Source:
    """Open a CSV, Parquet or ``.npy`` file, or a folder of Parquet files, as a sample for `detect`.

    Parquet and ``.npy`` are read in blocks, as they are needed. Any other file is read whole as CSV,
    which may be compressed (``.gz``, ``.bz2``, ``.xz``). The keywords apply to CSV alone.

    The result has ``n_rows``, and ``take(positions)`` gives the rows at ascending positions.

    Parameters
    ----------
    separator
        One character. By default, whichever of comma, semicolon, tab and ``|`` splits the rows evenly.
    decimal, thousands
        The marks in numbers: by default a point, and none. A space stands for any kind of space.
    date_format
        A ``strptime`` format such as "%d/%m/%Y". Columns written in it are read as dates.
    encoding
        By default UTF-8, with or without a byte-order mark.
    skip_rows
        The number of lines above the table, such as a title.
    header
        Whether the first row names the columns. By default it must, and a row that looks like data is an error.
    """
    path = Path(path).expanduser()
    csv_format = CsvFormat(separator, decimal, thousands, date_format, encoding, skip_rows, header)
    suffix = path.suffix.lower()
    try:
        path.stat()
        if path.is_dir() or suffix in (".parquet", ".parq", ".pq"):
            return open_parquet(path)
        if suffix in _OTHER_FORMATS.split():
            raise InputError(f"{path} is a {suffix} file. Save it as CSV, Parquet or .npy.")
        return InMemory(_open_npy(path) if suffix == ".npy" else read_csv(path, csv_format))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path and the file.") from error


def _open_npy(path: Path) -> np.ndarray | pd.DataFrame:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read as an array ({error}). Save plain numbers with numpy.save; "
            "Python objects are not loaded, because that can run code."
        ) from error
    if array.ndim == 0:
        raise InputError(f"{path} holds a single value. Save an array with a row per record.")
    return pd.DataFrame(np.asarray(array)) if array.dtype.names else array
