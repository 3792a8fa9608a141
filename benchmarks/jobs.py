"""A scheduled job: the cost of one more window, the time to open its page, and the memory for a large query."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import timing, tiny
from benchmarks.start_up import python
from mlw_plugins import Job, detect, open_sql
from tests import postgresql

COLUMNS = ["dep_delay", "arr_delay", "air_time", "distance", "hour", "carrier", "origin", "dest"]
N_REFERENCE = 19
JOB = """
[source]
{source}
[windows]
time = "day"
window = "day"
[reference]
windows = {n_reference}
[options]
usual_variation = true
[outputs]
html = "{name}.html"
"""
ORDERS = """
CREATE TABLE orders AS SELECT
    random() AS a, random() + random() AS b,
    -ln(1 - random()) AS c, round((100 * random())::numeric, 2) AS price, (9 * random())::int AS items,
    'shop ' || (40 * random())::int AS shop, (array['web', 'app'])[1 + (random() < 0.4)::int] AS channel,
    random() < 0.2 AS is_gift, random() + (i > 0.9 * {rows} AND random() < 0.05)::int AS late
FROM generate_series(0, {rows} - 1) AS i
"""


def flights(data: Path, n_days: int) -> pd.DataFrame:
    """A year and more: the days go round again."""
    rows = pd.read_csv(data / "nyc_flights.csv.gz")
    days = [own[COLUMNS] for _, own in rows.groupby(["month", "day"])]
    days = days if len(rows) > 50_000 else [rows[COLUMNS].sample(40, random_state=at) for at in range(n_days)]
    first = pd.Timestamp("2013-01-01")
    return pd.concat(days[at % len(days)].assign(day=first + pd.Timedelta(days=at)) for at in range(n_days))


def one_more(path: Path, rows: pd.DataFrame, url: str | None) -> list[list[object]]:
    """The job's last window against the same test alone, from the same kind of source: as commands, then warm."""
    days, folder = rows["day"].unique(), path.parent
    reference, current = rows[rows["day"] < days[N_REFERENCE]], rows[rows["day"] == days[-1]].drop(columns="day")
    reference.to_parquet(folder / "reference.parquet")
    current.to_parquet(folder / "current.parquet")
    state, stored, now = path.with_suffix(".state"), path.with_suffix(".stored"), days[-1] + pd.Timedelta(days=1)

    def run(until: pd.Timestamp) -> int:
        with Job(path) as job:
            job.run(until).save_html(job.outputs["html"])
        return len(job.renewed)

    if not stored.exists():
        run(days[-1])
        shutil.copy(state, stored)
    files = folder / "reference.parquet", folder / "current.parquet"
    queries = [
        f"select * from flights where day < '{days[N_REFERENCE]}'",
        f"select {', '.join(COLUMNS)} from flights where day = '{days[-1]}'",
    ]
    samples = [url, url, *(f"--query={query}" for query in queries)] if url else files

    def single_test() -> None:
        detect(*([open_sql(url, query) for query in queries] if url else files), usual_variation="day")

    pairs = {
        "command": (
            partial(python, "-m", "mlw_cli", "run", path, "--now", now),
            partial(python, "-m", "mlw_cli", "compare", *samples, "--usual-variation", "day"),
        ),
        "warm process": (partial(run, now), single_test),
    }
    table = []
    for name, (more, single) in pairs.items():
        calls = {"restore": partial(shutil.copy, stored, state), "more": more, "single": single}
        _, own, alone = timing.median_seconds(calls, 5 if len(days) > 100 else 1).values()
        table.append([path.stem, name, own, alone, own / alone])
    shutil.copy(stored, state)
    assert run(now) == 1
    return table


def seconds_to_open(path: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])

        def show() -> None:
            page = browser.new_page()
            page.goto(path.resolve().as_uri())
            page.screenshot()  # It waits for the first paint.

        return timing.median_seconds({"page": show}, 3)["page"]


def peak(*arguments: object) -> list[float]:
    """The seconds and the MiB of one command."""

    def run() -> None:
        process = subprocess.Popen([sys.executable, "-m", "mlw_cli", *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in (0, 1)
        sizes.append(usage.ru_maxrss / 1024)

    sizes: list[float] = []
    return [timing.seconds(run), *sizes]


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["windows", "memory"], default="windows")
    parser.add_argument("--stored", type=int, default=365, help="the windows that the state holds")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--sources", nargs="+", choices=["postgresql", "parquet"], default=["postgresql", "parquet"])
    parser.add_argument("--folder", type=Path, help="keeps the states, which take minutes to fill")
    arguments = tiny.parse(parser, stored=N_REFERENCE + 1, rows=2000, sources=["postgresql"])
    print(timing.machine(), "\n")
    with ExitStack() as cleanup:
        server = cleanup.enter_context(postgresql.server())
        folder = arguments.folder or Path(cleanup.enter_context(TemporaryDirectory()))
        url = f"postgresql://tests@127.0.0.1:{server.info.port}/postgres"
        if arguments.part == "memory":
            server.execute(ORDERS.format(rows=arguments.rows))
            first, whole = "select * from orders limit 100000", "select * from orders"
            figures = peak("compare", url, url, "--query", first, "--query", whole)
            timing.print_table(["current rows", "seconds", "MiB"], [[f"{arguments.rows:,}", *figures]])
            return
        rows = flights(arguments.data, arguments.stored + 1)
        postgresql.load(server, "flights", rows)
        if not (folder / "days").exists():
            (folder / "days").mkdir(parents=True)
            for day, own in rows.groupby("day"):
                own.to_parquet(folder / "days" / f"{day:%Y-%m-%d}.parquet", index=False)
        sources = {"postgresql": f"url = '{url}'\nquery = 'select * from flights'", "parquet": "path = 'days'"}
        table = []
        for name in arguments.sources:
            (path := folder / f"{name}.toml").write_text(
                JOB.format(source=sources[name], n_reference=N_REFERENCE, name=name)
            )
            table += one_more(path, rows, url if name == "postgresql" else None)
        timing.print_table(["source", "as", "one more window, s", "a single test, s", "ratio"], table)
        page = path.with_suffix(".html")
        sizes = [file.stat().st_size / 2**20 for file in (path.with_suffix(".state"), page)]
        timing.print_table(["state, MiB", "page, MiB", "seconds to open it"], [[*sizes, seconds_to_open(page)]])


if __name__ == "__main__":
    main()
