import io

import pandas as pd

from mlw_cli.report import show
from tests.present.cases import ADDED_TEXTS, blobs, result_of, with_additions


def test_an_added_sentence_and_table_reach_the_terminal(monkeypatch):
    result = with_additions(result_of("categories"), monkeypatch)
    show(result.view(), terminal := io.StringIO())
    assert all(text in terminal.getvalue() for text in ADDED_TEXTS)
    assert f" {'#' * 12} 0.25" in terminal.getvalue()


def test_the_terminal_names_flags(run):
    for name, rows in zip("ab", blobs(), strict=True):
        pd.DataFrame({"x": rows[:, 0], "key": [f"{name}-{at}" for at in range(300)]}).to_csv(f"{name}.csv", index=False)
    done = run("compare", "a.csv", "b.csv", "--permutations", 19)
    assert ("--type key=" in done.out, "column_types" in done.out) == (True, False)


def test_a_small_drift_names_the_flag_that_silenced_it(run):
    for name, shift in zip("ab", (0, 1), strict=True):
        pd.DataFrame({"x": blobs()[shift][:, 0] + shift}).to_csv(f"{name}.csv", index=False)
    assert "below --min-effect 0.99)." in run("compare", "a.csv", "b.csv", "--min-effect", 0.99).out


def test_only_the_last_windows_are_listed(run):
    pd.DataFrame(blobs(620, 1)[0], columns=["x"]).to_csv("a.csv", index=False)
    out = run("monitor", "a.csv", "--window", 10, "--reference-windows", 61, "--min-rows", 10).out
    assert ("rows 10-19 " in out, "rows 20-29 " in out, "Only the last 60 windows" in out) == (False, True, True)
