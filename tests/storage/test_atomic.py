"""The writer behind saved files, the command's outputs and the metrics file."""

import os

import pytest

from mlw_plugins.hosting import replacing


def test_a_private_files_draft_is_private_and_known_until_it_is_gone(tmp_path):
    (path := tmp_path / "report").write_text("old")
    path.chmod(0o400)
    with replacing(path, drafts := set()) as draft:
        draft.write_text("new")
        assert (drafts, draft.stat().st_mode & 0o077, path.read_text()) == ({draft}, 0, "old")
    assert (drafts, path.stat().st_mode & 0o777, path.read_text()) == (set(), 0o400, "new")


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "report") as draft:
        draft.write_text(1 / 0)
    assert not list(tmp_path.iterdir())


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with replacing(pipe) as target:
        assert target == pipe
    assert pipe.is_fifo()
