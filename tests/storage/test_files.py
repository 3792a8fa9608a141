"""A file is whole or refused, whatever happened to it."""

import io
import json
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from mlw_plugins import Detector, StorageError, load, save


@pytest.fixture
def path(tmp_path):
    save(Detector(np.eye(3), method="mlw"), tmp_path / "detector.mlw")
    return tmp_path / "detector.mlw"


def rewrite_manifest(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["manifest.json"]
    members["manifest.json"] = members["manifest.json"].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for size in range(len(content)):
        with pytest.raises(StorageError, match="is damaged"):
            load(io.BytesIO(content[:size]))


def test_no_changed_byte_changes_the_detector(path):
    """Some bytes of a zip, such as its dates, mean nothing, so those may change."""
    content, original, n_refused = path.read_bytes(), load(path), 0
    for at in range(len(content)):
        for bits in 0x01, 0x80:
            damaged = bytearray(content)
            damaged[at] ^= bits
            try:
                loaded = load(io.BytesIO(damaged))
            except StorageError:
                n_refused += 1
            else:
                assert (loaded.options, loaded.reference.tolist()) == (original.options, original.reference.tolist())
    assert n_refused > len(content)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 2', "version 2, and this release reads up to version 1. Upgrade"),
        (b"method/mlw", b"method/new", "'method/new', which is unknown here"),
        (b'"alpha"', b'"beta"', "'beta', which is unknown here. Upgrade"),
        (b'"tuple"', b'"triple"', "'triple', which is unknown here. Upgrade"),
        (b'"mlw-plugins"', b'"other"', "not written by save"),
    ],
)
def test_a_later_release_or_another_program(path, old, new, message):
    rewrite_manifest(path, old, new)
    with pytest.raises(StorageError, match=message):
        load(path)


def test_a_kind_is_a_name_and_never_a_module(path):
    rewrite_manifest(path, b"method/mlw", b"colorsys.ONE_THIRD")
    before = set(sys.modules)
    with pytest.raises(StorageError, match="unknown here"):
        load(path)
    assert "colorsys" not in set(sys.modules) - before


def test_other_files(tmp_path):
    np.savez(tmp_path / "arrays.npz", np.eye(3))
    for name, message in ("arrays.npz", "not written by save"), ("absent", "No such file"), (".", "cannot be read"):
        with pytest.raises(StorageError, match=message):
            load(tmp_path / name)


def test_other_tools_can_read_it(path):
    with np.load(path, allow_pickle=False) as members:
        assert json.loads(members["manifest.json"])["format_version"] == 1
        assert (members["0"] == np.eye(3)).all()


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_only_the_old_file(path, error, monkeypatch):
    def fail(descriptor):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(StorageError if isinstance(error, OSError) else KeyboardInterrupt):
        save(Detector(np.eye(4)), path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_replacing_keeps_permissions_and_links(path):
    path.chmod(0o640)
    (link := path.with_name("latest.mlw")).symlink_to(path)
    save(Detector(np.eye(4)), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, len(load(path).reference)) == (True, 0o640, 4)


KILLED_AT_EACH_STEP = """
import itertools, os, sys
import numpy as np
from mlw_plugins import Detector, load, save

path, old, new = sys.argv[1], Detector(np.zeros((5000, 3))), Detector(np.ones((5000, 3)))
for step in itertools.count():
    save(old, path)
    if (child := os.fork()) == 0:
        calls = itertools.count()
        def die(frame, event, function):
            touches_disk = event == "c_return" and function.__name__ in ("open", "write", "flush", "fsync", "replace")
            if touches_disk and next(calls) == step:
                os.kill(os.getpid(), 9)
        sys.setprofile(die)
        save(new, path)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(status, load(path).reference.mean())
    if status == 0:
        break
"""


@pytest.mark.slow
def test_a_kill_at_any_point_leaves_the_old_copy_or_the_new(path):
    lines = subprocess.check_output([sys.executable, "-c", KILLED_AT_EACH_STEP, path], text=True).splitlines()
    assert set(lines) == {f"{-signal.SIGKILL} 0.0", f"{-signal.SIGKILL} 1.0", "0 1.0"}
    assert list(path.parent.glob(".*.tmp")), "Some of the kills should have come in the middle of the writing."
