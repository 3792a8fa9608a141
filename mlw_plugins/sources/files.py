"""Files and folders as sources of rows."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.base import InMemory, Source
from mlw_plugins.sources.images import image_folder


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
    sheet: str | None = None,
) -> Source:
    """Open a CSV, Excel, JSON, Arrow, Parquet or ``.npy`` file, or a folder of parts, as a sample for `detect`.

    Parquet and ``.npy`` are read in blocks, as they are needed. Other files, and compressed ones, are read whole.
    The folder of a Delta or Iceberg table gives its latest version, and so does "iceberg://catalogue/namespace.table".
    A local folder of images gives one column, "image", of their paths.
    The result has ``n_rows``, and ``take(positions)`` gives the rows at ascending positions.

    Parameters
    ----------
    path
        A path, or as a string any URL that fsspec opens, such as "s3://bucket/key". Credentials come from the
        environment. Of the formats, only Parquet is then read in blocks.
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
    sheet
        The name of a workbook's sheet. It is needed if more than one holds a table.
    """
    from mlw_plugins.sources.readers import cells, formats, lakes, stores

    place: Any = path if lakes.is_lake(path) else stores.locate(path)
    if lake := lakes.open_lake(place):
        return lake_rows(lake, lake.files)
    form = cells.TextFormat(separator, decimal, thousands, date_format, encoding, skip_rows, header, sheet)
    try:
        if isinstance(place, Path) and place.is_dir() and (images := image_folder(place)) is not None:
            return InMemory(images)
        return formats.open_path(place, form)
    except OSError as error:
        raise InputError(f"{place} cannot be read: {error.strerror or error}. Check the path and the file.") from error


def lake_rows(lake: Any, files: Iterable[str]) -> Source:
    """The rows in some files of a Delta or Iceberg table."""
    from mlw_plugins.sources.spool import spool

    return spool(lake.tables(files), lake.name)
