"""``given``: false alarms when only the mix of contexts changes, power when it does too, and segments."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from benchmarks import timing, tiny
from mlw_plugins import detect
from mlw_plugins.hosting import METHODS

Draw = Callable[[np.random.Generator, int, bool], tuple[pd.DataFrame, np.ndarray]]


def _rows(rng: np.random.Generator, signal: np.ndarray, **contexts: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Five columns that follow the context in mean, spread and shape, or not at all; and the context's effect."""
    noise = rng.normal(size=(len(signal), 5))
    columns = {
        "a": signal + 0.5 * noise[:, 0],
        "b": np.exp(0.3 * signal + 0.5 * noise[:, 1]),
        "c": np.sin(2 * signal) + noise[:, 2] * (1 + 0.3 * np.tanh(signal)),
        "d": noise[:, 3],
        "plan": np.where(noise[:, 4] + 0.5 * signal > 0.5, "plus", "basic"),
    }
    return pd.DataFrame(contexts | columns), signal


def category(rng: np.random.Generator, size: int, is_changed: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Four regions, of which one grows from 10% to 50%."""
    codes = rng.choice(4, size, p=[0.5, 1 / 6, 1 / 6, 1 / 6] if is_changed else [0.1, 0.3, 0.3, 0.3])
    return _rows(rng, np.array([1.5, -1, 0, 0.5])[codes], context=np.array(["north", "east", "south", "west"])[codes])


def numbers(count: int, rng: np.random.Generator, size: int, is_changed: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Normal contexts, whose mean moves so that the top tenth of their sum becomes a half."""
    values = rng.normal(size=(size, count)) + 1.28 * is_changed / np.sqrt(count)
    return _rows(rng, values.sum(axis=1) / np.sqrt(count), **{f"context {at}": values[:, at] for at in range(count)})


def tail(rng: np.random.Generator, size: int, is_changed: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """A normal context, whose top tenth becomes a half while the rest keeps its shape."""
    is_top = rng.random(size) < (0.5 if is_changed else 0.1)
    values = special.ndtri(np.where(is_top, rng.uniform(0.9, 1, size), rng.uniform(0, 0.9, size)))
    return _rows(rng, values, context=values)


CONTEXTS: dict[str, Draw] = {"category": category, "number": tail, "shifted number": partial(numbers, 1)}
DRIFTS: dict[str, Callable[[pd.DataFrame, np.random.Generator, float], pd.DataFrame]] = {
    "shift": lambda rows, rng, scale: rows.assign(a=rows["a"] + 0.11 * scale),
    "spread": lambda rows, rng, scale: rows.assign(d=rows["d"] * (1 + 0.18 * scale)),
    "cluster": lambda rows, rng, scale: rows.assign(
        d=rows["d"].mask(rng.random(len(rows)) < 0.035 * scale, 3 + 0.2 * rows["d"])
    ),
}


def pair(
    draw: Draw, seed: list[int], size: int, is_changed: bool, drift: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    rng = np.random.default_rng(seed)
    reference, current = draw(rng, size, False)[0], draw(rng, size, is_changed)[0]
    current = DRIFTS[drift](current, rng, np.sqrt(1000 / size)) if drift else current
    return reference, current, [name for name in reference if name.startswith("context")]


def alarm_rate(
    arguments: Namespace, draw: Draw, is_changed: bool, drift: str | None = None, **options: object
) -> float:
    size, hits = options.pop("size", arguments.rows), 0
    for trial in range(trials := options.pop("trials", arguments.trials)):
        reference, current, given = pair(draw, [arguments.seed, trial], size, is_changed, drift)
        hits += detect(reference, current, given=given, explain=False, seed=trial, n_jobs=1, **options).is_drift
    return hits / trials


def level(arguments: Namespace) -> None:
    draws = CONTEXTS | {"two numbers": partial(numbers, 2), "four numbers": partial(numbers, 4)}
    size, trials = arguments.rows, arguments.trials
    cases = [(name, ["fused"], size, trials) for name in draws]
    cases += [
        ("shifted number", ["fused"], size // 5, trials),
        ("shifted number", ["fused"], 4 * size, -(-trials // 3)),
    ]
    others = [method for method in METHODS if method != "fused"]
    cases += [(name, others, size // 2, -(-trials // 4)) for name in ("category", "shifted number")]
    rows = []
    for name, methods, size, trials in cases:
        alarms = (
            sum(alarm_rate(arguments, draws[name], True, method=m, size=size, trials=trials) for m in methods) * trials
        )
        rows.append([name, ", ".join(methods), size, f"{alarms:.0f} of {trials * len(methods)}"])
    timing.print_table(["context", "method", "rows a side", "false alarms"], rows)


def information_kept(draw: Draw, seed: int, size: int = 400_000) -> float:
    """A context with shares p and q of the samples is worth their harmonic mean to a comparison within it."""
    rng = np.random.default_rng(seed)
    signals = [draw(rng, size, is_changed)[1] for is_changed in (False, True)]
    edges = np.unique(np.quantile(np.concatenate(signals), np.linspace(0, 1, 201)))
    p, q = (np.histogram(signal, np.append(edges, np.inf))[0] / size for signal in signals)
    return float(np.sum(2 * p * q / (p + q)))


def power(arguments: Namespace) -> None:
    rows = []
    for name, draw in CONTEXTS.items():
        information = f"{information_kept(draw, arguments.seed):.0%}"
        for drift in DRIFTS:
            same, changed = (alarm_rate(arguments, draw, is_changed, drift) for is_changed in (False, True))
            rows.append([name, drift, same, changed, f"{changed / max(same, 1e-9):.0%}", information])
    timing.print_table(["context", "drift", "mix unchanged", "mix changed fivefold", "kept", "information kept"], rows)


def shops(arguments: Namespace) -> None:
    """200 shops with prices and traffic of their own. One shop's prices rise by some of its standard deviations."""
    rows, count = [], 20 if arguments.tiny else 200
    for rise in (0.0, 1.5, 2.0):
        outcomes = []
        for trial in range(arguments.trials):
            rng = np.random.default_rng([arguments.seed, trial])
            levels, samples = rng.normal(size=count), []
            for is_current in (False, True):
                shop = np.arange(count).repeat(rng.integers(15, 36, count))
                table = _rows(rng, levels[shop], shop=shop)[0]
                samples.append(table.assign(a=table["a"] + 0.5 * rise * is_current * (shop == 7)))
            result = detect(*samples, given="shop", seed=trial, n_jobs=1)
            flagged = {segment.context["shop"] for segment in result.segments if segment.is_drift}
            outcomes.append([result.is_drift, 7 in flagged, bool(flagged - {7})])
        rows.append([rise, *np.mean(outcomes, axis=0).tolist()])
    timing.print_table(["rise", "alarm", "that shop flagged", "any other flagged"], rows)


def alibi(arguments: Namespace) -> None:
    """Both detectors get the same arrays, 199 permutations, and otherwise their defaults."""
    import torch
    from alibi_detect.cd import ContextMMDDrift

    from mlw_alibi import LandmarkContextDrift

    def arrays(table: pd.DataFrame, given: list[str]) -> tuple[np.ndarray, np.ndarray]:
        contexts = table[given].replace({"north": "0", "east": "1", "south": "2", "west": "3"}).to_numpy(np.float32)
        return table.drop(columns=given).assign(plan=table["plan"] == "plus").to_numpy(np.float32), contexts

    rows, kinds = [], (LandmarkContextDrift, ContextMMDDrift)
    n_permutations = 19 if arguments.tiny else 199
    for name, draw in ((name, CONTEXTS[name]) for name in ("category", "shifted number")):
        for drift in (None, *DRIFTS):
            alarms, seconds = np.zeros((2, len(kinds)))
            for trial in range(arguments.trials):
                *samples, given = pair(draw, [arguments.seed, trial], arguments.rows, True, drift)
                before, after = (arrays(table, given) for table in samples)
                torch.manual_seed(trial)
                np.random.seed(trial)  # noqa: NPY002  The host draws from the global state.
                for at, kind in enumerate(kinds):
                    detector, found = kind(*before, backend="pytorch", n_permutations=n_permutations), []
                    took = timing.seconds(lambda: found.append(detector.predict(*after)))  # noqa: B023
                    alarms[at], seconds[at] = alarms[at] + found[0]["data"]["is_drift"], seconds[at] + took
            rows.append(
                [name, drift or "none", *(alarms / arguments.trials).tolist(), f"{seconds[1] / seconds[0]:.1f}"]
            )
    timing.print_table(["context", "drift", *(kind.__name__ for kind in kinds), "times as fast"], rows)
    print(timing.machine())


def main() -> None:
    parts = {"level": level, "power": power, "shops": shops, "alibi": alibi}
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("part", nargs="?", choices=list(parts), default="level")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = tiny.parse(parser, trials=1, rows=200)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
