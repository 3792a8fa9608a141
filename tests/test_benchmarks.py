"""Benchmarks that need no data and no peer still run, with one trial each."""

import importlib
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments", "last_row"),
    [("paper_tables", "--data unused --tables 1", "| MMLW, power |"), ("monitoring", "users", "| half of the users")],
)
def test_a_benchmark_prints_its_table(name, arguments, last_row, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--trials", "1", *arguments.split()])
    importlib.import_module(f"benchmarks.{name}").main()
    assert capsys.readouterr().out.strip().splitlines()[-1].startswith(last_row)
