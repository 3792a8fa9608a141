"""Jobs with `init`'s settings on many tables and on large ones, as commands; and the memory for a large query.

python -m benchmarks.tables many | large | growth | query
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import sqlalchemy

from benchmarks import timing, tiny
from tests import postgresql

# The command, but blind to which table a query names. So one table's state can serve its copies.
MAIN = "from mlw_cli import commands, main; commands._loaded('scheduled'); from mlw_plugins.jobs import config; "
MAIN += "config._NO_EFFECT_ON_TESTS += ' query'; main()"
FIRST = pd.Timestamp("2024-01-01")
NUMBERS = ", ".join(f"round((100 * random())::numeric, 2)::float8 AS x{at}" for at in range(9))
DAY = f"""SELECT TIMESTAMP '{{day}}' + (i * 86400.0 / {{rows}})::float8 * INTERVAL '1 second' AS created, {NUMBERS},
    {{first}} + i AS id, (9 * random())::int AS items, (1000 * random())::int AS customer, (30 * random())::int AS days,
    -ln(1 - random()) AS wait, random() < 0.2 AS is_gift, 'shop ' || (40 * random())::int AS shop,
    'city ' || (300 * random() * random())::int AS city, CASE WHEN random() < 0.4 THEN 'web' ELSE 'app' END AS channel,
    CASE WHEN random() < 0.1 THEN 'code' || (5 * random())::int END AS coupon
FROM generate_series(0::bigint, {{rows}} - 1) AS own(i)"""


def day(number: int, rows: int) -> str:
    return DAY.format(day=FIRST + pd.Timedelta(days=number), rows=rows, first=number * rows)


def command(*arguments: object) -> list[float]:
    """Its seconds and its peak MiB."""

    def run() -> None:
        process = subprocess.Popen([sys.executable, "-c", MAIN, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in (0, 1)
        sizes.append(usage.ru_maxrss / 1024)

    sizes: list[float] = []
    print(*arguments[:2], figures := [round(timing.seconds(run), 2), *sizes], file=sys.stderr)
    return figures


def run(path: Path, n_days: int, *more: str) -> list[float]:
    return command("run", path, "--now", FIRST + pd.Timedelta(days=n_days), *more)


def warehouse(server: Any, folder: Path, n_tables: int, n_days: int, rows: int) -> Iterator[list[Any]]:
    """The tables are copies, each with an index on its time. So the first run is made for one, and its state copied."""
    url, path = f"postgresql://tests@127.0.0.1:{server.info.port}/postgres", folder / "job.toml"
    server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    server.execute(f"CREATE UNLOGGED TABLE t0 AS {' UNION ALL '.join(day(at, rows) for at in range(n_days + 1))}")
    names = [f"t{at}" for at in range(n_tables)]
    for name in names:
        server.execute(f"CREATE UNLOGGED TABLE IF NOT EXISTS {name} AS TABLE t0; CREATE INDEX ON {name} (created)")
    server.execute("ANALYZE")
    folder.mkdir()
    command("init", url, "--table", "t0", "--output", path)
    head, entry = path.read_text().split("[[tables]]")
    path.write_text(head + "".join(f"[[tables]]{entry.replace('t0', name)}" for name in names))
    yield ["the first run, of one table", *run(path, n_days, "--table", "t0")]
    for name in names[1:]:
        shutil.copy(folder / "job.tables/t0.state", folder / f"job.tables/{name}.state")
    with sqlalchemy.create_engine(url.replace(":", "+psycopg:", 1)).connect() as connection:
        query = f"SELECT * FROM {{}} WHERE created >= '{FIRST + pd.Timedelta(days=n_days)}'"

        def fetch() -> None:
            for name in names:
                pd.read_sql(query.format(name), connection)

        yield ["a plain fetch of the day, by pandas", timing.median_seconds({"": fetch}, 1)[""], ""]
    yield ["one new day", *run(path, n_days + 1)]
    yield ["nothing new", *run(path, n_days + 1)]


def large(folder: Path, n_days: int, rows: int) -> Iterator[list[Any]]:
    is_kept = (folder / "days").exists()
    (folder / "days").mkdir(parents=True, exist_ok=True)

    def add(number: int) -> None:
        with duckdb.connect(folder / "rows.duckdb") as connection:
            source = f"'{folder}/days/{number:03}.parquet'"
            connection.execute(f"COPY ({day(number, rows)}) TO {source}")
            connection.execute(f"{'INSERT INTO orders' if number else 'CREATE TABLE orders AS'} FROM {source}")

    for number in () if is_kept else range(n_days):
        add(number)
    places = {"DuckDB": f"duckdb:///{folder}/rows.duckdb", "Parquet": folder / "days"}
    for name, place in places.items():
        yield [name, rows, "init", *command("init", place, "--output", folder / f"{name}.toml")]
        yield [name, rows, "the first run", *run(folder / f"{name}.toml", n_days)]
    add(n_days)
    yield from ([name, rows, "one more day", *run(folder / f"{name}.toml", n_days + 1)] for name in places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["many", "large", "growth", "query"], default="many")
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--days", type=int, help="by default 90, or 30 for a large table")
    parser.add_argument("--rows", type=int, help="a day's: by default 5,000, or 5 million for a large table")
    parser.add_argument(
        "--folder", type=Path, help="keeps the files; those of a large table that was cut short are used again"
    )
    given = tiny.parse(parser, tables=2, days=8, rows=60)
    print(timing.machine(), "\n")
    with ExitStack() as cleanup:
        folder = given.folder or Path(cleanup.enter_context(TemporaryDirectory()))
        if given.part == "large":
            sizes = 100_000, given.rows or 5_000_000
            lines = [line for rows in sizes for line in large(folder / str(rows), given.days or 30, rows)]
            return timing.print_table(["source", "rows a day", "", "seconds", "MiB"], lines)
        server, n_days, rows = cleanup.enter_context(postgresql.server()), given.days or 90, given.rows or 5000
        if given.part == "query":
            server.execute(f"CREATE TABLE orders AS {day(0, given.rows or 5_000_000)}")
            url, whole = f"postgresql://tests@127.0.0.1:{server.info.port}/postgres", "SELECT * FROM orders"
            figures = command("compare", url, url, "--query", f"{whole} LIMIT 100000", "--query", whole)
            return timing.print_table(["seconds", "MiB"], [figures])
        shapes = [(given.tables, n_days)]
        if given.part == "growth":
            shapes = [
                (given.tables // 10, n_days // 3),
                (given.tables, n_days // 3),
                (given.tables // 10, 10 * n_days // 3),
            ]
        lines = [
            [*own, *line] for own in shapes for line in warehouse(server, folder / "-".join(map(str, own)), *own, rows)
        ]
        return timing.print_table(["tables", "days", "", "seconds", "MiB"], lines)


if __name__ == "__main__":
    main()
