"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

TYPES = {"b": "boolean", "i": "bigint", "f": "double precision", "M": "timestamp", "m": "interval"}


@contextmanager
def server():
    """Yield a connection. The server refuses to run as root."""
    psycopg = pytest.importorskip("psycopg")
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    control = shutil.which("pg_ctl", path=os.pathsep.join(folders)) or pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            subprocess.run([control, "--silent", "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        run("initdb", "-o", "--username=tests --auth=trust --encoding=UTF8 --locale=C --no-sync")
        run("start", "--log", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            with psycopg.connect(f"postgresql://tests@127.0.0.1:{port}/postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("stop", "--mode", "immediate")


def load(connection, name, table, nan=False):
    """With ``nan``, a gap in floats stays NaN."""

    def column(label, dtype):
        kind = "real" if dtype == "float32" else TYPES.get(dtype.kind, "text") + "tz" * hasattr(dtype, "tz")
        kind = "bytea" if pd.api.types.infer_dtype(table[label]) == "bytes" else kind
        return '"' + label.replace('"', '""') + f'" {kind}'

    columns = ", ".join(map(column, table.columns, table.dtypes))
    connection.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
    kept = [nan and dtype.kind == "f" for dtype in table.dtypes]
    with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in table.astype(object).itertuples(index=False):
            copy.write_row(
                [None if pd.isna(cell) and not keeps else cell for cell, keeps in zip(row, kept, strict=True)]
            )
