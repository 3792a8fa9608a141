"""Which reader a file goes to. Binary formats are known by their first bytes, since names are often missing."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import webencodings

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.sources.arrow import from_arrow, reading
from mlw_plugins.sources.base import InMemory, Source
from mlw_plugins.sources.limits import check_unpacked
from mlw_plugins.sources.readers import cells, folders, grids, layout, parquet, records
from mlw_plugins.sources.readers.stores import Location, Stored

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": partial(pa.input_stream, compression="zstd"),
    b'\x04"M\x18': partial(pa.input_stream, compression="lz4"),
}
_FORMATS = {  # First bytes, and suffixes.
    "Parquet": (b"PAR1[\0-\x08\x0e-\x1f]", ".parquet .parq .pq"),
    "Arrow": (b"ARROW1\0|FEA1\0|\xff{4}", ".arrow .arrows .feather .ipc"),
    "an array": (b"\x93NUMPY", ".npy"),
    "Excel": (b"PK\3\4|\xd0\xcf\x11\xe0", ".xlsx .xlsm .xlsb .xls .ods"),
    "JSON": (rb"""(\xef\xbb\xbf)?\s*([\[\s]*\{\s*["'}]|\[\s*\[|\[\s*[-"\d][^]]*]\s*(\n|$))""", ".json .jsonl .ndjson"),
    "CSV": (b"", ".csv .tsv .txt"),
}
_OTHER_SUFFIXES = (
    ".7z .arff .avro .db .docx .dta .duckdb .h5 .hdf5 .htm .html .joblib .libsvm .mat .md .npz .orc .pdf .pickle .pkl "
    ".pt .rar .rds .sas7bdat .sav .sql .sqlite .tar .tgz .toml .xml .yaml .yml"
)
_TEXT_SUFFIXES = ("", ".data", ".dat", ".test", *_FORMATS["CSV"][1].split())
_CURE = "Save it as CSV, Excel, JSON, Arrow, Parquet or .npy."


def open_path(path: Location, form: cells.TextFormat) -> Source:
    """Return the rows of a file or a folder, in whichever format it has."""
    paths = folders.list_parts(path) if path.is_dir() else [path]
    partitions = folders.partitions(path, paths)
    if all(_starts_as(part, "Parquet") for part in paths):
        return parquet.open_parquet(paths, partitions)
    if isinstance(path, Path) and _starts_as(path, "an array"):
        return _array(path, None)
    kinds, tables, given = {}, [], form
    for part in paths:
        kind, content = _identify(part, form)
        kinds[kind] = part
        if len(kinds) > 1 or (kind == "an array" and part != path):
            found = " and ".join(f"{kind} ({part.name})" for kind, part in kinds.items())
            raise InputError(f"The folder {path} holds {found}. Keep only one table's parts in it, or name a file.")
        if kind == "an array":
            return _array(path, content)
        if kind == "CSV":
            form = replace(
                given, separator=grids.csv_separator(content, part, given, _suffix(part.name) in _TEXT_SUFFIXES)
            )
        tables.append(_read(kind, content, part, form))
    # JSON writers leave out keys that are null.
    schema = folders.shared_schema([table.schema for table in tables], paths, partitions, may_differ=kind == "JSON")
    table = pa.concat_tables(map(folders.conform, tables, [schema] * len(tables), partitions))
    if kind in ("CSV", "Excel"):
        return InMemory(cells.infer_types(table, path, form))
    return InMemory(cells.with_iso_dates(table, path, form) if kind == "JSON" else from_arrow(table, path))


def _starts_as(path: Location, kind: str) -> bool:
    if not path.is_file() or _suffix(path.name) in _FORMATS["CSV"][1].split():  # A pipe can be read only once.
        return False
    if isinstance(path, Stored):
        return bool(re.match(_FORMATS[kind][0], path.first_bytes(8)))
    with path.open("rb") as file:
        return bool(re.match(_FORMATS[kind][0], file.read(8)))


def _suffix(name: str) -> str:
    return Path(re.sub(r"(\.(gz|gzip|bz2|xz|zst|zstd|lz4|zip))+$", "", name.lower())).suffix


def _identify(path: Location, form: cells.TextFormat) -> tuple[str, bytes]:
    """A file's format and its unpacked content, which is in UTF-8 if it is text."""
    content, suffix = path.read_bytes(), _suffix(path.name)
    size = len(content)
    with reading(path, "unpacked"):
        for start, unpack in _UNPACKERS.items():
            content = _unpacked(unpack, content, size, path) if re.match(start, content) else content
        if content.startswith(b"PK\3\4") and suffix not in _OTHER_SUFFIXES.split():
            archive = zipfile.ZipFile(io.BytesIO(content))
            check_unpacked(sum(member.file_size for member in archive.infolist()), size, path)
            names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
            if len(names) == 1:
                content, suffix = archive.read(names[0]), _suffix(names[0])
            elif not {"[Content_Types].xml", "mimetype"} & set(names):
                raise InputError(f"{path} is a zip archive of {len(names)} files. Unpack it, and name the folder.")
    if suffix in _OTHER_SUFFIXES.split():
        raise InputError(f"{path} is a {suffix} file. {_CURE}")
    named = next((kind for kind, (_, suffixes) in _FORMATS.items() if suffix in suffixes.split()), None)
    if (kind := _kind(content)) in ("CSV", "JSON"):
        if named not in (None, "CSV", "JSON"):
            raise InputError(f"{path} cannot be read as {named}, as it does not start like one. Check its suffix.")
        content = _decoded(content, path, form.encoding)
        kind = "JSON" if named == "JSON" else _kind(content)
    if named == "CSV" != kind:
        raise InputError(f"{path} holds {kind}, not CSV. Give it a name that ends in {_FORMATS[kind][1].split()[0]}.")
    return kind, content


def _unpacked(unpack: Callable[[Any], Any], content: bytes, size: int, path: Location) -> bytes:
    """It is measured first, so that none of a file that is too large is held."""
    stream, total = unpack(io.BytesIO(content)), 0
    while block := stream.read(2**22):
        check_unpacked(total := total + len(block), size, path)
    return bytes(unpack(io.BytesIO(content)).read(total))


def _kind(content: bytes) -> str:
    return next(kind for kind, (start, _) in _FORMATS.items() if re.match(start, content[:4096]))


def _decoded(content: bytes, path: Location, encoding: str) -> bytes:
    try:
        fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))  # Unless a byte-order mark names one.
        text = webencodings.decode(content, fallback, "strict")[0].replace("\ufeff", "").encode()
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    except UnicodeError as error:
        raise input_error(
            f"{path} is not {encoding.removesuffix('-sig')} text.",
            "Name its encoding: {encoding='cp1252'} is common for files saved on Windows. "
            "If it is not text, its format is unknown.",
        ) from error
    if re.match(rb"[^\n]*\0", text):  # Other control characters do occur in users' text.
        cure = _CURE + " If it is UTF-16, set {encoding='utf-16-le'}."
        raise input_error(f"{path} is binary, in an unknown format.", cure)
    if re.match(rb"\s*(<[?!]|<(html|table)\b|<\w+[^<>,;\t]*>\s*<|```)", text[:4096]):
        raise InputError(f"{path} holds XML, HTML or Markdown. {_CURE}")
    return text


def _read(kind: str, content: bytes, path: Location, form: cells.TextFormat) -> pa.Table:
    if kind == "JSON":
        return records.read_json(content.decode(), path, is_lines=_suffix(path.name) in (".jsonl", ".ndjson"))
    if kind == "Excel":
        return layout.text_table(grids.sheet_rows(content, path, form), path, form.header)
    if kind == "CSV":
        content, separator = grids.unescaped(content), str(form.separator)
        rows = grids.csv_rows(content, path, separator, form.skip_rows)
        return layout.text_table(rows, path, form.header, partial(grids.even_columns, content, separator))
    reader = parquet.read_whole if kind == "Parquet" else import_module("pyarrow.feather").read_table
    with reading(path, f"read as {kind}"):
        is_stream = content.startswith(b"\xff")
        table = pa.ipc.open_stream(content).read_all() if is_stream else reader(pa.BufferReader(content))
        table.validate(full=True)  # Arrow trusts a file's offsets.
    return table


def _array(path: Location, content: bytes | None) -> Source:
    with reading(path, "read as an array", "Save plain numbers; Python objects are not loaded, as that can run code."):
        array = np.lib.format.open_memmap(str(path), mode="r") if content is None else np.load(io.BytesIO(content))
    if array.ndim == 0:
        raise InputError(f"{path} holds a single value. Save an array with a row per record.")
    return InMemory(pd.DataFrame(np.asarray(array)) if array.dtype.names else array)
