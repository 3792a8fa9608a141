"""False alarms and planted faults when each window of a real table is judged by all before it.

python -m benchmarks.history --data FOLDER [--peers] [--nannyml PYTHON]
"""

import argparse
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import tiny
from benchmarks.history_peers import PEERS
from benchmarks.streams import FEWEST_ROWS, KINDS, STREAMS, Fault, Windows, plant, planted
from benchmarks.timing import print_table
from mlw_plugins import Detector

ALPHA, FIRST, GROWN = 0.01, 7, 28


def detector_of(windows: Iterable[pd.DataFrame], **options: object) -> Detector:
    rows = pd.concat([own.assign(window=at) for at, own in enumerate(windows)], ignore_index=True)
    return Detector(rows, usual_variation="window", **{"alpha": ALPHA} | options)


class Ours:
    LIMIT = -ALPHA

    def __init__(self, first: list[pd.DataFrame]) -> None:
        self._detector = detector_of(first, explain=False)
        self.add, self.named = self._detector.add_window, []

    def score(self, rows: pd.DataFrame) -> float:
        result = self._detector.detect(rows)
        self.named = result.column_tests.drifted[:2]
        return -result.p_value


def replay(method: type, windows: Windows, faults: Iterable[tuple[int, Fault]], first: int) -> Iterator[dict]:
    """A record for each untouched window from ``first`` on, and for each broken one."""
    tables, due = [rows for _, rows in windows], defaultdict(list)
    for at, fault in faults:
        due[at].append(fault)
    judge = Ours(tables[:FIRST]) if method is Ours else method(pd.concat(tables[:FIRST]))
    for at in range(FIRST if method is Ours else 0, len(tables)):
        if at >= first:
            yield {"kind": "untouched", "score": judge.score(tables[at])}
        for fault in due[at]:
            score, named = judge.score(fault.rows), getattr(judge, "named", ())
            is_named = (
                not {*named}.isdisjoint(fault.columns) if fault.kind not in ("duplicated", "vanished") else np.nan
            )
            yield {"kind": fault.kind, "score": score, "is_named": is_named}
        judge.add(tables[at])


def young(name: str, windows: Windows) -> Iterator[dict]:
    """Histories that begin every 28 windows, each with a fault in all the rows of every third window."""
    rng = np.random.default_rng(len(name))
    for start in range(0, max(1, len(windows) - GROWN), GROWN):
        own, faults = windows[start : start + GROWN + 1], []
        for at in range(FIRST, len(own), 3):
            tries = filter(None, (plant(own[at][1], str(kind), rng) for kind in rng.choice(KINDS, 200)))
            faults += [(at, fault) for fault in [next((f for f in tries if f.scope == "all"), None)] if fault]
        yield from replay(Ours, own, faults, FIRST)


def nannyml(python: Path, name: str, windows: Windows, count: int) -> Iterator[dict]:
    """Its default thresholds for each column, fitted to the 28 windows before."""
    kinds, last = [], None
    with TemporaryDirectory() as folder:
        for at, fault in planted(name, windows, count):
            if at != last:
                past = pd.concat(rows.assign(week=k) for k, (_, rows) in enumerate(windows[at - GROWN : at]))
                past.to_csv(Path(folder, f"{len(kinds)}.reference.csv"), index=False)
            for kind, rows in [("untouched", windows[at][1])] * (at != last) + [(fault.kind, fault.rows)]:
                rows.to_csv(Path(folder, f"{len(kinds)}.csv"), index=False)
                kinds.append(kind)
            last = at
        script = Path(__file__).with_name("nannyml_peer.py")
        answers = subprocess.run([python, script, "weeks", folder], capture_output=True, text=True, check=True).stdout
    yield from ({"kind": kind, "score": said == "True"} for kind, said in zip(kinds, answers.split(), strict=True))


def rates(title: str, records: pd.DataFrame, limit: float) -> Iterator[list[str]]:
    shares = (records["score"] >= limit).groupby([records["kind"] != "untouched", records["table"]], sort=False).mean()
    for is_broken, label in ((False, "% of untouched that alarm"), (True, "% of faults caught")):
        yield [title, label, *(f"{100 * share:.1f}" for share in (*shares[is_broken], shares[is_broken].mean()))]


def limit_for(records: pd.DataFrame, rate: float) -> float:
    """The limit at which so many untouched windows alarm, as a mean over the tables."""
    own = records[records["kind"] == "untouched"].sort_values("score", ascending=False)
    weights = 1 / own.groupby("table")["score"].transform("size") / own["table"].nunique()
    return float(np.nextafter(own["score"][weights.cumsum() > rate].iloc[0], np.inf))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--most", type=int, help="windows of each table")
    parser.add_argument("--fewest", type=int, default=FEWEST_ROWS, help="rows of a window")
    parser.add_argument("--count", type=int, default=40, help="windows that get three faults each")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--nannyml", type=Path, help="a Python that has it; it is given a quarter of the faults")
    arguments = tiny.parse(parser, tables=["hotel"], most=30, count=2, peers=True, fewest=5)
    windows = {
        name: STREAMS[name].windows(arguments.data, fewest=arguments.fewest)[: arguments.most]
        for name in arguments.tables
    }

    def gather(run: object) -> pd.DataFrame:
        return pd.DataFrame({"table": name} | record for name, own in windows.items() for record in run(name, own))

    def grown(method: type) -> pd.DataFrame:
        return gather(lambda name, own: replay(method, own, planted(name, own, arguments.count), GROWN))

    ours = grown(Ours)
    lines = [line for alpha in (ALPHA, 0.05, 0.002) for line in rates(f"ours, at {alpha}", ours, -alpha)]
    lines += rates("ours, with 7 to 28 windows and faults in all rows", gather(young), -ALPHA)
    for title, method in PEERS.items() if arguments.peers else ():
        records = grown(method)
        lines += [*rates(title, records, method.LIMIT), *rates(f"{title}, at 1%", records, limit_for(records, ALPHA))]
    if arguments.nannyml:
        lines += rates("NannyML", gather(lambda *own: nannyml(arguments.nannyml, *own, arguments.count // 4)), 0.5)
    print_table(["method", "", *windows, "mean"], lines)
    faults = ours[ours["kind"] != "untouched"].assign(is_caught=lambda own: own["score"] >= -ALPHA)
    by_kind = faults.groupby("kind")["is_caught"].mean().sort_values()
    print("Caught, by kind:", ", ".join(f"{kind} {share:.2f}" for kind, share in by_kind.items()))
    print(f"A broken column is one of the first two named: {faults[faults['is_caught']]['is_named'].mean():.2f}")


if __name__ == "__main__":
    main()
