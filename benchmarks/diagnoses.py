"""How often the first diagnosis is the planted fault, and how often an untouched window gets one.

python -m benchmarks.diagnoses --data FOLDER
"""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from benchmarks import timing, tiny
from benchmarks.history import FIRST, detector_of
from benchmarks.streams import FEWEST_ROWS, KINDS, STREAMS, Fault, Windows, planted
from mlw_plugins import Detector, Diagnosis, DriftResult

# The kinds of diagnosis that describe each planted fault truly.
RIGHT = {
    "rescaled": {"rescaled"},
    "negated": {"rescaled"},
    "shifted": {"shifted"},
    "sentinel": {"defaulted", "stuck"},
    "placeholder": {"defaulted", "stuck"},
    "stuck": {"stuck", "defaulted"},
    "rounded": {"rounded"},
    "clipped": {"clipped"},
    "recased": {"respelt"},
    "affixed": {"respelt"},
    "truncated": {"respelt"},
    "renamed": {"renamed", "respelt"},
    "emptied": {"emptied"},
    "swapped": {"swapped"},
    "duplicated": {"duplicated"},
    "vanished": {"vanished"},
}
MODES: dict[str, Callable[[list[pd.DataFrame]], Detector]] = {
    "as one sample": lambda tables: Detector(pd.concat(tables, ignore_index=True)),
    "as a history": partial(detector_of, alpha=0.05),
}


def outcome(found: list[Diagnosis], fault: Fault | None) -> str:
    if not found:
        return "none"
    is_right = fault and found[0].kind in RIGHT[fault.kind]
    return "right" if is_right and (fault.kind == "duplicated" or {*found[0].columns} & {*fault.columns}) else "wrong"


def judged(mode: str, name: str, windows: Windows, count: int) -> Iterator[tuple[Fault | None, DriftResult]]:
    last = None
    for at, fault in planted(name, windows, count, kinds=[kind for kind in KINDS if kind in RIGHT]):
        if at != last:
            detector, last = MODES[mode]([rows for _, rows in windows[at - FIRST : at]]), at
            yield None, detector.detect(windows[at][1])
        yield fault, detector.detect(fault.rows)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--modes", nargs="+", choices=MODES, default=[*MODES])
    parser.add_argument("--count", type=int, default=40, help="windows that get three faults each")
    parser.add_argument("--fewest", type=int, default=FEWEST_ROWS, help="rows of a window")
    parser.add_argument("--verbose", action="store_true", help="print what is missed or wrong")
    arguments = tiny.parse(parser, tables=["hotel"], count=1, fewest=5)
    records = []
    for name in arguments.tables:
        windows = STREAMS[name].windows(arguments.data, fewest=arguments.fewest)
        for mode in arguments.modes:
            for fault, result in judged(mode, name, windows, arguments.count):
                kind, found = fault.kind if fault else "untouched", outcome(result.diagnoses, fault)
                records.append({"mode": mode, "table": name, "kind": kind, "found": found})
                if arguments.verbose and found != ("right" if fault else "none"):
                    case = f"{fault.columns} in {fault.scope}, {fault.changed.sum()} rows" if fault else ""
                    said = result.diagnoses[0].summary() if result.diagnoses else f"is_drift is {result.is_drift}"
                    print(f"{name}, {mode}: {kind} {case}: {said}", flush=True)
    lines = []
    for mode, own in pd.DataFrame(records).groupby("mode", sort=False):
        broken, untouched = own[own["kind"] != "untouched"], own[own["kind"] == "untouched"]
        for title, rows, found in (
            ("right", broken, "right"),
            ("wrong", broken, "wrong"),
            ("untouched, with any", untouched, "wrong"),
        ):
            shares = (rows["found"] == found).groupby(rows["table"], sort=False).mean()
            lines.append([mode, title, *shares, f"{shares.mean():.3f}"])
        by_kind = (broken["found"] == "right").groupby(broken["kind"]).mean().sort_values()
        print(f"Right {mode}:", ", ".join(f"{kind} {share:.2f}" for kind, share in by_kind.items()), end="\n\n")
    timing.print_table(["the seven windows before", "first diagnosis", *arguments.tables, "mean"], lines)


if __name__ == "__main__":
    main()
