"""Rows with a marker in every text and a telling number, and a search for those in whatever was written."""

import io
import re
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing, suppress

import numpy as np
import pandas as pd

WORD, NUMBER = "zqcell", 7654321.0


def marked(number, n_rows=100, broken=False):
    """A day's rows. When ``broken``, a shop is renamed, another's amounts are stuck, and a stranger is frequent."""
    rng = np.random.default_rng(number)
    rows = pd.DataFrame(
        {
            "day": f"2024-01-{number + 1:02d}",
            "shop": rng.choice([f"{WORD}-{name}" for name in ("north", "south", "west")], n_rows),
            "email": [f"{WORD}{who}@example.org" for who in rng.integers(20, size=n_rows)],
            "order": [f"{WORD}-{number}-{at}" for at in range(n_rows)],
            "amount": np.where(rng.random(n_rows) < 0.1, NUMBER, rng.normal(50, 8, n_rows).round(2)),
            "score": (score := rng.beta(0.3, 0.3, n_rows)),
            "churned": np.where(rng.random(n_rows) < score, f"{WORD}-yes", f"{WORD}-no"),
        }
    )
    if broken:
        rows.loc[rows["shop"] == f"{WORD}-west", "amount"] = NUMBER
        rows.loc[::3, "email"] = f"{WORD}-stranger@example.org"
        rows["shop"] = rows["shop"].replace(f"{WORD}-south", f"{WORD}-sud")
    return rows


def unpacked(content):
    """The bytes, and all that is compressed in them."""
    yield content
    with suppress(zlib.error):
        yield from unpacked(zlib.decompress(content))
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))


def contents(path):
    """A database's free pages count too."""
    yield from unpacked(content := path.read_bytes())
    if content.startswith(b"SQLite"):
        with closing(sqlite3.connect(path)) as database:
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for row in database.execute(f"SELECT * FROM {table}"):
                    yield from (part for cell in row if isinstance(cell, bytes) for part in unpacked(cell))


def found(parts, word=WORD, number=NUMBER):
    """What surrounds each marker in these texts or bytes."""
    forms = [re.escape(word.encode(encoding)) for encoding in ("utf-8", "utf-32-le")]
    if number:
        forms += [re.escape(struct.pack("<d", number)), rb"(?<![\d.])%d(?!\d)" % number]
    pattern = re.compile(b"|".join(forms), re.IGNORECASE)
    parts = [part.encode() if isinstance(part, str) else part for part in parts]
    return [part[max(hit.start() - 60, 0) : hit.end() + 20] for part in parts for hit in pattern.finditer(part)]
