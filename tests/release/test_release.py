"""Everything that release 0.1.0 offered still works. More may be added, and nothing removed or changed.

These tests use public names only, so they hold wherever the code moves.
"""

import json
from ast import literal_eval
from pathlib import Path

import pytest

from tests.release.answers import ASK, answers_of
from tests.release.promises import DOORS

RELEASE = Path(__file__).with_name("0.1.0")


@pytest.mark.parametrize("door", DOORS)
def test_names_arguments_flags_and_keys(door):
    pytest.importorskip(DOORS[door])
    promised = set((RELEASE / f"{door.__name__}.txt").read_text().splitlines())
    assert promised
    offered = set(door())
    assert sorted(line for line in promised - offered if not is_asked_less(line, offered)) == []


def is_asked_less(line, offered):
    """An argument that was required may gain a default, since every call of the time still gives it."""
    if line.endswith(" required"):
        return any(other.startswith(line.removesuffix("required") + "= ") for other in offered)
    call, _, needed = line.partition(" needs ")
    today = [other.partition(" needs ")[2] for other in offered if other.startswith(f"{call} needs ")]
    return bool(needed and today) and set(literal_eval(today[0])) <= set(literal_eval(needed))


def differences(then, now, path):
    """Keys may be added. Floats may differ by what another BLAS does to float32 sums."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            yield from differences(then[key], now.get(key, "<absent>"), f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for at, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif now != then and not (isinstance(then, float) and now == pytest.approx(then, rel=1e-5, abs=1e-5)):
        yield f"{path} was {then!r} and is {now!r}"


@pytest.mark.parametrize("name", ASK)
def test_a_saved_file_opens_whole_and_answers_alike(name):
    if name.startswith("alibi"):
        pytest.importorskip("alibi_detect")
    recorded = json.loads((RELEASE / f"{name}.json").read_text())
    assert list(differences(recorded, answers_of(RELEASE / name), name))[:10] == []
