from types import SimpleNamespace

import pytest

from mlw_cli import main
from tests.encoding.cases import drifted_tables, same_tables


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a folder that holds a.csv, same.csv and drifted.csv."""
    monkeypatch.chdir(tmp_path)
    for name, rows in zip(("a", "same", "drifted"), (*same_tables(), drifted_tables()[1]), strict=True):
        rows.to_csv(f"{name}.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run
