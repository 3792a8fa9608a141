"""URLs, on fsspec's store in memory. `test_s3.py` has a real server."""

import io
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlw_plugins import InputError, MissingExtraError, open_file
from mlw_plugins.sources.readers.stores import Stored

fsspec = pytest.importorskip("fsspec")
ROWS = pd.DataFrame({"price": [1.5, 2.5, 4.0], "zone": list("abc")})
CSV = ROWS.to_csv(index=False).encode()


@pytest.fixture
def store():
    store = fsspec.filesystem("memory")
    yield store
    store.store.clear()
    del store.pseudo_dirs[1:]


def prices(url):
    source = open_file(url)
    return source.take(np.arange(source.n_rows)).price.tolist()


def test_a_chained_url_and_a_file_url_open(store, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("june.csv", CSV)
        archive.writestr("notes.txt", "none")
    store.pipe("/all.zip", packed.getvalue())
    assert prices("zip://june.csv::memory://all.zip") == ROWS.price.tolist()
    np.save(tmp_path / "rows.npy", np.eye(3))
    assert isinstance(open_file((tmp_path / "rows.npy").as_uri()).raw, np.memmap)


def test_a_folders_hidden_and_empty_files_are_skipped(store):
    hidden = dict.fromkeys(["_SUCCESS", ".part.crc", "_temporary/0/part.csv"], b"x")
    files = {"_day=2/b.csv": CSV, "_day=1/a.csv": CSV, "empty.csv": b"", **hidden}
    store.pipe({f"/sales/{name}": content for name, content in files.items()})
    rows = open_file("memory://sales/").take(np.arange(6))
    assert rows["_day"].tolist() == [1, 1, 1, 2, 2, 2]
    assert_frame_equal(rows[:3][["price"]], ROWS[["price"]])


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("folder", ["lake", "lake/sales", "lake/sales/day=1"])
def test_a_table_with_a_log_is_refused(store, log, folder):
    store.pipe({"/lake/sales/day=1/a.csv": CSV, f"/lake/sales/{log}": b"{}"})
    with pytest.raises(InputError, match=r"deleted or replaced|Check that its log"):
        open_file(f"memory://{folder}")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("ftp://ann:hunter2@host/a.csv", "ftp://host/a.csv"),
        ("s3://KEY:hun/ter+2@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://host:8443/a.csv?signature=hunter2@x", "https://host:8443/a.csv"),
        ("zip://a.csv::sftp://ann:hunter2@host/all.zip", "zip://a.csv::sftp://host/all.zip"),
        ("s3://bucket/owner=ann@shop/a.csv", "s3://bucket/owner=ann@shop/a.csv"),
    ],
)
def test_a_url_is_named_without_its_secrets(url, shown):
    place = Stored(url, "", "")
    assert (str(place), repr(place), place.name) == (shown, shown, "a.csv")


def test_a_missing_driver_is_named(monkeypatch):
    with pytest.raises(InputError, match="knows no s4:// URLs"):
        open_file("s4://bucket/a.csv")
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(MissingExtraError, match="'s3' extra"):
        open_file("s3://bucket/a.csv")
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(MissingExtraError, match=r"no driver for gs://.*gcsfs"):
        open_file("gs://bucket/a.csv")
