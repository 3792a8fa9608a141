"""Timing, and printing, shared by the benchmarks."""

import argparse
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numba
import numpy as np
from threadpoolctl import threadpool_info


def parser(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    if needs_data:
        arguments.add_argument("--data", type=Path, required=True, help="the folder described in docs/benchmarks.md")
    return arguments


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_seconds(calls: Mapping[str, Callable[[], object]], repeats: int = 5) -> dict[str, float]:
    """Each call's median time after a warm-up. The calls take turns, so that a slow spell hits them all."""
    rounds = [[seconds(call) for call in calls.values()] for _ in range(repeats + 1)]
    return dict(zip(calls, np.median(rounds[1:], axis=0).tolist(), strict=True))


def peak_mib() -> float:
    """This process's largest resident size so far, on Linux. `resource` would count its parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")] or [platform.machine()]
    blas = {
        f"{pool['internal_api']} {pool.get('architecture')}" for pool in threadpool_info() if pool["user_api"] == "blas"
    }
    versions = f"numpy {np.__version__}, numba {numba.__version__}"
    return f"{len(names)} cores of {names[0]}; {', '.join(sorted(blas))}; {versions}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table; floats get two decimals."""
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
    print()
