"""Object storage, against a real S3 server on loopback."""

import multiprocessing
import os
import pickle
import socket
import subprocess
import sys
import traceback
import tracemalloc
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from mlw_plugins import InputError, Job, containers, detect, open_file
from mlw_plugins.sources.readers import stores
from tests.adapters.exporters.servers import eventually, fetch, free_port, running
from tests.jobs.helpers import day, label, write_job

pytestmark = pytest.mark.slow
KEY, SECRET = "dummy-key-id", "dummy/secret+key"
WRITERS = {
    "a.csv": lambda rows, path: rows.to_csv(path, index=False),
    "a.csv.gz": lambda rows, path: rows.to_csv(path, index=False),
    "a.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda rows, path: rows.to_excel(path, index=False),
    "a.feather": lambda rows, path: rows.to_feather(path),
    "a.npy": lambda rows, path: np.save(path, rows[["price"]].to_numpy()),
    "a.parquet": lambda rows, path: rows.to_parquet(path, row_group_size=70),
    "no suffix": lambda rows, path: rows.to_parquet(path),
    "hive": lambda rows, path: rows.to_parquet(path, partition_cols=["zone", "year"]),
}


def sales(seed=0, size=300):
    rng = np.random.default_rng(seed)
    zones = rng.choice(["north", "south east"], size)
    return pd.DataFrame({"price": rng.normal(50, 9, size).round(2), "zone": zones, "year": 2023 + np.arange(size) % 2})


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    pytest.importorskip("s3fs")
    pytest.importorskip("moto")
    port, nowhere = free_port(), str(tmp_path_factory.mktemp("aws") / "none")
    settings = {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "ENDPOINT_URL": f"http://127.0.0.1:{port}"}
    settings |= {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1", "MAX_ATTEMPTS": "1"}
    settings |= {"CONFIG_FILE": nowhere, "SHARED_CREDENTIALS_FILE": nowhere}
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("AWS_") or "_PROXY" in name.upper()]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        with running(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL
        ):
            eventually(lambda: fetch(port, "/"))
            yield port


@pytest.fixture(scope="module")
def bucket(port):
    import boto3

    return boto3.resource("s3").create_bucket(Bucket="shop")


def upload(bucket, path):
    for file in [path] if path.is_file() else filter(os.path.isfile, path.rglob("*")):
        bucket.put_object(Key=file.relative_to(path.parent).as_posix(), Body=file.read_bytes())
    return f"s3://shop/{path.name}"


def everything(source):
    return containers.as_table(source.take(np.arange(source.n_rows)))


@pytest.fixture(scope="module")
def large(bucket, tmp_path_factory):
    """48 MB in one row group."""
    path = tmp_path_factory.mktemp("large") / "large.parquet"
    values = np.random.default_rng(0).normal(size=(3, 2_000_000))
    pq.write_table(pa.table(list(values), list("xyz")), path, row_group_size=2_000_000, use_dictionary=False)
    return upload(bucket, path), values


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_as_it_does_from_disk(bucket, tmp_path, name):
    WRITERS[name](sales(), tmp_path / name)
    rows = everything(open_file(upload(bucket, tmp_path / name)))
    assert len(rows) == 300
    assert_frame_equal(rows, everything(open_file(tmp_path / name)))


def test_a_test_of_urls_gives_the_answer_of_the_local_folders(bucket, tmp_path):
    paths, current = [tmp_path / "may", tmp_path / "may2"], sales(1)  # One key begins with the other.
    current.loc[:39, "price"] += 60
    for rows, path in zip((sales(), current), paths, strict=True):
        rows.to_parquet(path, partition_cols=["zone"])
    bucket.put_object(Key="may/", Body=b"")  # As a console makes a folder.
    result = detect(*(upload(bucket, path) for path in paths))
    assert result.findings[0].row["price"] > 80
    assert result.to_dict() == detect(*paths).to_dict()


def test_a_folder_that_is_opened_again_has_its_new_parts(bucket):
    for count in (1, 2):
        bucket.put_object(Key=f"growing/{count}.parquet", Body=sales().to_parquet())
        assert open_file("s3://shop/growing/").n_rows == 300 * count


def test_a_parts_version_changes_only_with_its_content(bucket):
    versions = []
    for content in (b"a\n1\n", b"a\n1\n", b"a\n2\n"):
        bucket.put_object(Key="versions/a.csv", Body=content)
        (part,) = stores.locate("s3://shop/versions").contents()
        versions.append(part.version)
    assert versions[0] == versions[1] != versions[2]
    assert everything(open_file(part)).a.tolist() == [2]


def test_parquet_is_fetched_once_a_pass_and_never_held_whole(large, monkeypatch):
    (url, values), fetched, read = large, [], stores._Ranges.read
    monkeypatch.setattr(stores._Ranges, "read", lambda file, size: fetched.append(size) or read(file, size))
    source, before, most = open_file(url), pa.total_allocated_bytes(), 0
    assert sum(fetched) < 200_000
    tracemalloc.start()
    for start in range(0, source.n_rows, 50_000):
        assert np.array_equal(source.piece(start, start + 50_000)().to_numpy().T, values[:, start : start + 50_000])
        most = max(most, pa.total_allocated_bytes() - before + tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert most < values.nbytes / 2
    assert sum(fetched) < 1.1 * values.nbytes
    assert len(fetched) < 100


def _send_sum(piece, pipe):
    pipe.send(piece().x.sum())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_piece_loads_in_another_process(large):
    url, values = large
    piece = pickle.loads(pickle.dumps(open_file(url).piece(10, 20)))
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_send_sum, args=(piece, theirs), daemon=True)
    child.start()
    assert ours.poll(60)
    assert ours.recv() == pytest.approx(values[0, 10:20].sum())
    child.join(60)


@contextmanager
def refusal(match):
    """An error whose whole traceback holds neither the credentials nor the endpoint."""
    with pytest.raises(InputError, match=match) as caught:
        yield
    told = "".join(traceback.format_exception(caught.value))
    assert [secret for secret in (KEY, SECRET, "127.0.0.1") if secret in told] == []


@contextmanager
def checking_logins(port):
    """The server then knows no one."""

    def allow(count):
        request = Request(f"http://127.0.0.1:{port}/moto-api/reset-auth", count, {"Content-Type": "text/plain"})
        build_opener(ProxyHandler({})).open(request).close()

    allow(b"0")
    try:
        yield
    finally:
        allow(b"inf")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("s3://shop/absent.csv", "s3://shop/absent.csv cannot be read: there is no such file or folder"),
        ("s3://absent/a.csv", "no such bucket"),
        ("s3://absent", "no such bucket"),
        (f"s3://{KEY}:{SECRET}@shop/a.csv", "s3://shop/a.csv holds a login"),
    ],
)
def test_a_wrong_url_names_the_cause(bucket, url, words):
    with refusal(words):
        open_file(url)


def test_a_refused_login_is_named_also_in_the_middle_of_a_file(port, large):
    source = open_file(large[0])
    source.piece(0, 10)()
    with checking_logins(port):
        with refusal("refused the login. Check AWS_ACCESS_KEY_ID"):
            open_file(large[0])
        with refusal("refused the login"):
            source.piece(10, source.n_rows)()


def test_absent_credentials_are_named(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with refusal("no usable credentials were found. Set AWS_ACCESS_KEY_ID"):
        open_file("s3://shop/a.csv")


def test_a_server_that_does_not_answer_is_named(bucket, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with refusal("no usable answer.*AWS_ENDPOINT_URL"):
            open_file("s3://shop/a.csv")


def test_a_signed_link_opens_and_its_signature_stays_out_of_errors(bucket):
    bucket.put_object(Key="signed.csv", Body=sales().to_csv(index=False))
    links = [
        bucket.meta.client.generate_presigned_url("get_object", {"Bucket": "shop", "Key": key})
        for key in ("signed.csv", "absent.csv")
    ]
    assert open_file(links[0]).n_rows == 300
    with pytest.raises(InputError, match=r"/absent\.csv cannot be read: there is no such file") as caught:
        open_file(links[1])
    assert KEY in links[1]
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_job_follows_a_bucket(bucket, tmp_path):
    def put(number, moved=0.0):
        bucket.put_object(Key=f"days/{label(number)}.parquet", Body=day(number, moved=moved).to_parquet())

    def run():
        with Job(write_job(tmp_path, 'path = "s3://shop/days"', "stale = false")) as job:
            job.run()
        return [(window.number, window.status) for window in job.renewed]

    list(map(put, range(4)))
    assert (run(), run()) == ([(2, "no drift"), (3, "no drift")], [])
    put(2, moved=0.4)
    assert run() == [(2, "drift")]
