"""How often the first diagnosis is the planted fault, and how often natural drift alone gets one."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from benchmarks.breaks import KINDS, TABLES, Planted, broken_weeks, flight_weeks, plant
from mlw_plugins import Diagnosis, InputError, detect
from mlw_plugins.explain.diagnoses.repairs import touched_rows


def diagnosed(reference: pd.DataFrame, current: pd.DataFrame) -> list[Diagnosis]:
    return detect(reference, current, n_jobs=1).diagnoses


def is_right(found: list[Diagnosis], planted: Planted) -> bool:
    """The kind and the columns, and a condition that selects the same rows, to within a tenth of those that show it."""
    if not found or (first := found[0]).kind != planted.kind or set(first.columns) != set(planted.columns):
        return False
    if planted.where_column is None:
        return first.where is None
    readings = first._schema.read(planted.broken)
    named = touched_rows(first._fault, first._rule, readings)
    true = touched_rows(first._fault, None, readings) & planted.rows
    return (named & true).sum() >= 0.9 * (named | true).sum()


def weeks(folder: Path, verbose: bool) -> None:
    outcomes = defaultdict(list)
    for reference, week in flight_weeks(folder):
        outcomes["unbroken: any diagnosis"].append(bool(found := diagnosed(reference, week)))
        report(verbose and bool(found), "week", found)
        for planted in broken_weeks(week):
            outcomes[planted.words].append(right := is_right(found := diagnosed(reference, planted.broken), planted))
            report(verbose and not right, planted.words, found)
    timing.print_table(["weeks of flights", "weeks"], [[name, tally(hits)] for name, hits in outcomes.items()])


def report(is_wanted: bool, case: str, found: list[Diagnosis]) -> None:
    if is_wanted:
        print(f"{case} -> {' | '.join(diagnosis.summary() for diagnosis in found[:2])}")


def tally(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--tables", nargs="*", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--trials", type=int, default=5, help="for each table, kind and scope")
    parser.add_argument("--unbroken", type=int, default=40, help="pairs of each table")
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weeks", action="store_true", help="also run the broken weeks of flights")
    parser.add_argument("--verbose", action="store_true", help="print each wrong answer")
    arguments = tiny.parse(parser, tables=["adult"], trials=1, unbroken=1, rows=300)
    by_kind, by_table = defaultdict(list), []
    for name in arguments.tables:
        alarms, hits, wrong = [], [], []
        for trial in range(arguments.unbroken):
            rng = np.random.default_rng([arguments.seed, trial, *name.encode()])
            found = diagnosed(*TABLES[name](arguments.data, rng, arguments.rows))
            alarms.append(bool(found))
            report(arguments.verbose and bool(found), f"{name} {trial} unbroken", found)
        for kind, scope, trial in np.ndindex(len(KINDS), 2, arguments.trials):
            if KINDS[kind] not in arguments.kinds:
                continue
            rng = np.random.default_rng([arguments.seed, trial, kind, scope, *name.encode()])
            reference, current = TABLES[name](arguments.data, rng, arguments.rows)
            if planted := plant(reference, current, KINDS[kind], bool(scope), rng):
                try:
                    found = diagnosed(reference, planted.broken)
                except InputError:  # The fault left a column that cannot be read, and the error names it.
                    continue
                hits.append(is_right(found, planted))
                wrong.append(bool(found) and not hits[-1])
                by_kind[KINDS[kind], scope].append(hits[-1])
                case = f"{name} {trial} {planted.words} [{planted.changed.sum()}]"
                report(arguments.verbose and not hits[-1], case, found)
        by_table.append([name, tally(hits), sum(wrong), tally(alarms)])
    timing.print_table(["table", "right", "another diagnosis first", "unbroken with any"], by_table)
    rows = [[kind, tally(by_kind[kind, 0]), tally(by_kind[kind, 1])] for kind in arguments.kinds]
    timing.print_table(["kind", "in all rows", "under a condition"], rows)
    if arguments.weeks:
        weeks(arguments.data, arguments.verbose)


if __name__ == "__main__":
    main()
