import csv
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import MLW, DriftResult, detect
from mlw_plugins.hosting import METHODS
from tests.encoding.cases import HOSTILE, arrays, cases, check, drifted_tables, table

DRIFT = "compare", "a.csv", "drifted.csv"


def save(rows, name):
    if isinstance(rows, np.ndarray):
        np.save(f"{name}.npy", rows)
        return f"{name}.npy"
    rows.to_csv(f"{name}.csv", index=not isinstance(rows.index, pd.RangeIndex))
    return f"{name}.csv"


@pytest.mark.slow
@pytest.mark.parametrize("case", cases("table", "array"), ids=str)
def test_awkward_input(run, case):
    def compare(reference, current):
        done = run("compare", save(reference, "x"), save(current, "y"), "--json", "-", "--jobs", 1)
        if done.status == 2:
            assert done.err.startswith("Error: ")
            raise ValueError(done.err)
        assert done.status == json.loads(done.out)["is_drift"]
        return json.loads(done.out)

    check(case, compare)


def test_the_report_and_the_status(run):
    done, result = run(*DRIFT, "--describe", "score"), detect(*drifted_tables(), describe=["score"])
    assert (done.status, done.err) == (1, "")
    for line in result.summary().splitlines()[:3]:
        assert line in done.out
    assert "Finding 1." in done.out
    calm = run("compare", "a.csv", "same.csv")
    assert (calm.status, "Finding" in calm.out, calm.out.startswith("No drift")) == (0, False, True)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--method MLW --set p=1 --set sigma=1,2.5 --set split=none", {"method": MLW(p=1, sigma=(1, 2.5))}),
        ("--alpha 0.1 --permutations 39 --seed 7", {"alpha": 0.1, "n_permutations": 39, "seed": 7}),
        ("--columns age,income --columns city --no-scale", {"columns": ["age", "income", "city"], "scale": False}),
        ("--exclude city --type age=categorical", {"exclude": ["city"], "column_types": {"age": "categorical"}}),
        ("--groups age --min-effect 0.9", {"groups": "age", "min_effect": 0.9}),
        ("--block-length 5 --no-values --memory 1G", {"block_length": 5, "include_values": False}),
        ("--approximate", {"approximate": True}),
        *((f"--method {name}", {"method": name}) for name in METHODS),
    ],
)
def test_options_give_the_librarys_result(run, flags, options):
    done, result = run(*DRIFT, "--json", "r.json", *flags.split()), detect(*drifted_tables(), **options)
    assert done.status == result.is_drift
    assert json.loads(Path("r.json").read_text()) == result.to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method best", "Choose among fused"),
        ("--set p=1", "fused has no setting 'p'"),
        ("--method mlw --set p=fast", "p is 'fast'"),
        ("--set p", "NAME=VALUE"),
        ("--alpha 2", "--alpha is 2.0"),
        ("--permutations 5", "With --permutations 5, no p-value can reach --alpha 0.05"),
        ("--exclude wage", "--exclude names 'wage'"),
        ("--type age=words", "'numeric', 'categorical'"),
        ("--memory lots", "500M or 2G"),
        ("--memory 1K", "Raise --memory"),
        ("--decimal , --decimal , --decimal ,", "3 times for 2"),
        ("--json a.csv", "write over or into the input"),
        ("--json nowhere/r.json", "cannot write in the folder nowhere"),
        ("--json r --scores ./r", "both name"),
        ("--scores -", "Only --json"),
        ("--plot p.doc", ".png"),
        ("--experiment x", "Give --mlflow too"),
        ("--colour", "No such option"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(run, flags, message):
    done = run(*DRIFT, *flags.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert "Traceback" not in done.err
    assert sorted(os.listdir()) == ["a.csv", "drifted.csv", "same.csv"]


def test_the_flags_that_errors_name_cure_a_foreign_file(run):
    text = "Übersicht\n" + drifted_tables()[1].to_csv(index=False, sep=";", decimal=",")
    Path("foreign.csv").write_bytes(text.encode("cp1252"))
    done, flags = run("compare", "a.csv", "foreign.csv"), ["--encoding", "utf-8", "--encoding", "cp1252"]
    assert (done.status, "--encoding cp1252" in done.err) == (2, True)
    assert run("compare", "a.csv", "foreign.csv", "--json", "-", *flags).out == run(*DRIFT, "--json", "-").out


def test_scores_line_up_with_the_rows(run):
    reference, current = drifted_tables()
    current.set_axis([f"k{at}" for at in range(200)]).rename(columns=str.upper).iloc[:, ::-1].to_csv("drifted.csv")
    run(*DRIFT, "--scores", "s.csv")
    scores, result = pd.read_csv("s.csv"), detect(reference, current)
    pd.testing.assert_frame_equal(scores[list(reference)], pd.concat([reference, current], ignore_index=True))
    np.testing.assert_allclose(scores.drift_score, [*result.reference_scores, *result.current_scores], atol=1e-6)
    assert scores.iloc[203, :3].tolist() == ["current", 3, "k3"]
    assert (scores.drift_finding[200:] == 1).tolist() == result.findings[0].contains(current).tolist()


def test_scores_of_arrays_and_without_values(run):
    paths = [save(rows, name) for rows, name in zip(arrays(), "xy", strict=True)]
    run("compare", *paths, "--scores", "s.csv")
    np.testing.assert_array_equal(pd.read_csv("s.csv").iloc[:, 4:], np.concatenate(arrays()))
    table().assign(city="Graz").to_csv("drifted.csv", index=False)
    done = run(*DRIFT, "--scores", "s.csv", "--no-values", "--json", "-")
    assert done.status == 1
    assert "Graz" not in done.out + done.err + Path("s.csv").read_text()


def test_users_text_stays_text(run):
    texts = [*HOSTILE, "\x1b[2Jgone", "@SUM(A1)", "-2+3"]
    table().assign(**{"=cmd": "plain"}).to_csv("a.csv", index=False)
    for text in texts:
        table().assign(**{"=cmd": text}).to_csv("drifted.csv", index=False)
        done = run(*DRIFT, "--scores", "s.csv", "--permutations", 19)
        assert text.replace("\x1b", r"\x1b") in done.out
        with open("s.csv", newline="") as file:
            header, *_, last = csv.reader(file)
        assert (header[-1], last[-1]) == ("'=cmd", "'" * (text[0] in "=@-") + text.replace("\x1b", r"\x1b"))


def test_a_failed_output_spares_the_old_file_and_the_other_outputs(run, monkeypatch):
    pytest.importorskip("matplotlib")
    Path("p.png").write_text("old")
    monkeypatch.setattr(DriftResult, "plot", lambda _: 1 / 0)
    done = run(*DRIFT, "--plot", "p.png", "--json", "r.json")
    assert (done.status, "Drift detected" in done.out, "ZeroDivisionError" in done.err) == (2, True, True)
    assert (Path("p.png").read_text(), json.loads(Path("r.json").read_text())["is_drift"]) == ("old", True)
    assert not list(Path().glob(".*"))


def test_links_are_followed_and_permissions_kept(run):
    Path("private.json").touch(0o600)
    Path("r.json").symlink_to("private.json")
    os.link("a.csv", "twin.csv")
    assert run(*DRIFT, "--scores", "twin.csv").status == 2
    assert run(*DRIFT, "--json", "r.json").status == 1
    assert Path("r.json").is_symlink()
    assert (Path("private.json").stat().st_mode & 0o777, Path("private.json").read_text()[0]) == (0o600, "{")


def test_parquet_against_csv(run):
    pytest.importorskip("pyarrow")
    drifted_tables()[1].to_parquet("drifted.parquet")
    assert run("compare", "a.csv", "drifted.parquet", "--json", "-").out == run(*DRIFT, "--json", "-").out


def test_methods_are_listed_with_their_settings(run):
    done = run("methods")
    assert (done.status, "n_candidates=auto" in done.out) == (0, True)
    assert all(f"{name}: " in done.out for name in METHODS)


@pytest.mark.slow
def test_plot(run):
    pytest.importorskip("matplotlib")
    assert run(*DRIFT, "--plot", "P.PNG").status == 1
    assert Path("P.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_html(run):
    pytest.importorskip("evidently")
    assert run(*DRIFT, "--html", "r.html").status == 1
    position = detect(*drifted_tables()).findings[0].position
    assert f"#1: current row {position}" in Path("r.html").read_text(encoding="utf-8")
