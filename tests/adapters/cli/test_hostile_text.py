"""Nothing that the command prints or writes passes on a control character, and no cell floods the terminal."""

import re
from pathlib import Path

import pandas as pd
import pytest

from tests.encoding.cases import table

HOSTILE = "\x1b[2J\x07\x9b2J\u202e\x08\x7f"
SPELT = r"\x1b[2J\x07\x9b2J\u202e\x08\x7f"
COMPARE = "compare", "a.csv", "b.csv", "--scores", "out.csv", "--permutations", 19
MONITOR = "monitor", "b.csv", "--reference", "a.csv", "--window", 200, "--table", "out.csv", "--permutations", 19


def write(name, level):
    table().assign(**{name: "plain"}).to_csv("a.csv", index=False)
    table().assign(**{name: level}).to_csv("b.csv", index=False)


@pytest.mark.parametrize("arguments", [COMPARE, MONITOR])
def test_control_characters_are_spelt_out_everywhere(run, arguments):
    pytest.importorskip("matplotlib")
    pytest.importorskip("prometheus_client")
    write(f"name{HOSTILE}", f"level{HOSTILE}")
    done = run(*arguments, "--json", "out.json", "--plot", "out.svg", "--prometheus-file", "out.prom")
    assert done.status == 1
    written = {path.name: path.read_text(encoding="utf-8") for path in Path().glob("out.*")}
    assert len(written) == 4
    for name, text in (written | {"terminal": done.out + done.err}).items():
        assert not re.search("[\x1b\x07\x9b\u202e\x08\x7f]", text), name
    assert f"name{SPELT}" in written["out.csv"]
    assert f"name{SPELT}" in done.out


@pytest.mark.parametrize("arguments", [COMPARE, MONITOR])
def test_long_text_is_short_on_the_terminal_and_whole_in_the_file(run, arguments):
    write(name := "long name " * 5000 + "end", "long level " * 100)
    done = run(*arguments)
    assert (done.status, "end" in done.out) == (1, True)
    assert len(done.out + done.err) < 6000
    assert name in Path("out.csv").read_text()


def test_ordinary_text_is_written_as_it_is(run):
    write("note", text := "two\nlines\tà\u00a0👩\u200d💻 C:\\new")
    run(*COMPARE)
    assert pd.read_csv("out.csv").note.iloc[-1] == text
