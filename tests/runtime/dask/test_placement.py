"""Where the work runs and the rows travel, and what happens when a worker dies or the user interrupts."""

import os
import signal
import threading
import time
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mlw_plugins import ME1, Detector, InputError, detect
from mlw_plugins.runtime.dask.runners import ClusterRunner, GraphRunner
from mlw_plugins.runtime.runners import FOLD_BATCH, LocalRunner, Task
from mlw_plugins.runtime.workers import Workers
from tests.runtime.dask.helpers import LINEAR, arrays, assert_same, on_one_machine, task_keys, wait_until

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

QUICK = {"method": "mmd", "explain": False, **LINEAR}


def worker_ids(client):
    return set(client.run(os.getpid).values())


@pytest.fixture
def sent(client, monkeypatch):
    """The number of rows in each part that the client has sent."""
    sizes, scatter = [], client.scatter

    def watched(parts, **options):
        sizes.extend(map(len, parts))
        return scatter(parts, **options)

    monkeypatch.setattr(client, "scatter", watched)
    return sizes


def note_rows(folder, rows):
    """Leaves a record of how many rows each process has seen."""
    with open(folder / str(os.getpid()), "a") as record:
        print(len(rows), file=record)
    return rows


def rows_seen(folder):
    return {int(path.name): sum(map(int, path.read_text().split())) for path in folder.iterdir()}


@pytest.mark.parametrize("count", [1, FOLD_BATCH - 1, FOLD_BATCH, FOLD_BATCH + 1, 3 * FOLD_BATCH + 2])
def test_results_are_combined_in_one_order_everywhere(client, count):
    tasks = [Task(partial(int, number), str) for number in range(count)]
    runners = LocalRunner(Workers(1)), GraphRunner(False), ClusterRunner(client, False)
    assert len({runner.fold(tasks, "({} {})".format, "") for runner in runners}) == 1
    for runner in runners:
        assert list(runner.map(tasks, "")) == list(map(str, range(count)))


def test_workers_combine_with_one_blas_thread(client):
    def report(*earlier):
        threads = {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}
        return set().union(*earlier, {(os.getpid(), count) for count in threads})

    client.run(lambda: threadpool_limits(2, "blas") and None)
    seen = ClusterRunner(client, False).fold([Task(set, report)] * 10, report, "")
    assert {count for _, count in seen} == {1}
    assert {process for process, _ in seen} <= worker_ids(client)


def test_every_worker_reads_blocks_and_the_client_only_a_sample(client, tmp_path):
    rows = da.random.default_rng(0).normal(size=(120_000, 2), chunks=(10_000, 2))
    detect(rows[:60_000], rows[60_000:], client=client, preprocess=partial(note_rows, tmp_path), **QUICK)
    seen = rows_seen(tmp_path)
    assert seen.pop(os.getpid()) < 15_000
    assert seen.keys() == worker_ids(client)
    assert sum(seen.values()) >= 120_000


def test_the_default_client_computes_each_partition_once(cluster, tmp_path):
    meta = np.empty((0, 4))
    samples = [da.from_array(rows, (300, 4)).map_blocks(partial(note_rows, tmp_path), meta=meta) for rows in arrays()]
    with distributed.Client(cluster) as client:
        assert_same(detect(*samples, **LINEAR), on_one_machine("arrays"))
        assert rows_seen(tmp_path).keys() <= worker_ids(client)
        assert sum(rows_seen(tmp_path).values()) == sum(map(len, samples))
        wait_until(lambda: not task_keys(client))


def test_a_default_client_is_not_used_for_rows_in_memory(cluster):
    with distributed.Client(cluster) as client, distributed.get_task_stream(client) as stream:
        assert_same(detect(*arrays(), **LINEAR), on_one_machine("arrays"))
    assert not stream.data


def test_rows_in_memory_are_sent_once(client, sent):
    reference, current = arrays()
    detector = Detector(reference, client=client, **QUICK | {"method": ME1(split=0.5)})  # Its parts have other blocks.
    detector.detect(current)
    assert sum(sent) == len(reference) + len(current)
    detector.detect(current)
    assert sum(sent) == len(reference) + 2 * len(current)


@pytest.mark.parametrize("order", ["C", "F"])
def test_workers_map_a_file_themselves(client, sent, tmp_path, order):
    np.save(tmp_path / "rows.npy", np.concatenate(arrays()).copy(order))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    samples = rows[:1100, 1:], rows[:1099:-1][:, 1:]
    assert_same(detect(*samples, client=client, **QUICK), detect(*samples, **QUICK))
    assert not sent


def test_changes_that_the_file_lacks_reach_the_workers(client, tmp_path):
    reference, current = arrays()
    np.save(tmp_path / "rows.npy", np.zeros_like(current))
    changed = np.load(tmp_path / "rows.npy", mmap_mode="c")
    changed[:] = current
    assert_same(detect(reference, changed, client=client, **QUICK), detect(reference, current, **QUICK))


def test_a_file_that_workers_cannot_open_is_named(client, tmp_path):
    reference, current = arrays()
    np.save(tmp_path / "reference.npy", reference)
    detector = Detector(tmp_path / "reference.npy", client=client, **QUICK)
    (tmp_path / "reference.npy").unlink()
    with pytest.raises(InputError, match=r"worker cannot open.*reference\.npy"):
        detector.detect(current)


def test_a_function_that_cannot_travel_is_named(client):
    lock = threading.Lock()
    with pytest.raises(InputError, match="preprocess or the kernel cannot be sent"):
        detect(*map(da.from_array, arrays()), client=client, preprocess=lambda rows: lock and rows, **QUICK)


def test_an_error_on_a_worker_reaches_the_caller(client):
    here = os.getpid()

    def lose_a_row(rows):
        return rows if os.getpid() == here else rows[1:]

    with pytest.raises(InputError, match="Return one row for each row"):
        detect(*map(da.from_array, arrays()), client=client, preprocess=lose_a_row, **QUICK)


@pytest.mark.parametrize(
    ("form", "fatal_stage"), [(np.asarray, "Regions"), (partial(da.from_array, chunks=200), "Kernel means")]
)
def test_a_killed_worker_changes_nothing(client, sent, form, fatal_stage):
    victims = [min(worker_ids(client))]

    def kill(stage, done, total):
        if stage == fatal_stage and done == 1 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    reference, current = arrays()  # The current rows are sent from memory in both cases, and must be sent again.
    result = detect(form(reference), current, method="me1", client=client, progress=kill, **LINEAR)
    assert_same(result, on_one_machine("arrays", "me1"))
    assert not victims
    assert sum(sent) > len(current) + len(reference) * (form is np.asarray)


def test_progress_counts_each_block_once(client):
    calls = []
    for runner in (ClusterRunner, lambda _, progress: GraphRunner(progress)):
        runner(client, lambda *call: calls.append(call)).fold([Task(int, abs)] * 11, max, "Adding")
    assert calls == 2 * [("Adding", done, 11) for done in range(1, 12)]


@pytest.mark.parametrize("waiting_for", ["partitions", "blocks"])
def test_ctrl_c_cancels_the_outstanding_work(client, tmp_path, waiting_for):
    here, started, released = os.getpid(), tmp_path / "started", tmp_path / "released"
    started.mkdir()

    def stall(rows):
        if os.getpid() != here:
            (started / str(time.monotonic_ns())).touch()
            wait_until(released.exists)
        return rows

    def press_ctrl_c():
        wait_until(lambda: any(started.iterdir()) or released.exists())
        if not released.exists():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    samples = [da.from_array(rows, (100, 4)) for rows in arrays()]
    if waiting_for == "partitions":
        samples = [rows.map_blocks(stall, meta=np.empty((0, 4))) for rows in samples]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    threading.Thread(target=press_ctrl_c).start()
    try:
        with pytest.raises(KeyboardInterrupt) as kept_as_a_notebook_would:
            detect(*samples, client=client, preprocess=stall if waiting_for == "blocks" else None, **QUICK)
        stalled = "mlw-block" if waiting_for == "blocks" else "mlw-"
        wait_until(lambda: not any(key.startswith(stalled) for key in task_keys(client)))
    finally:
        signal.signal(signal.SIGINT, handler)
        released.touch()
    assert kept_as_a_notebook_would.traceback
    assert detect(*arrays(), client=client, **QUICK).is_drift
    assert len(list(started.iterdir())) <= 2  # Only what the two workers had already begun.


def test_a_closed_client_is_named(client):
    client.close()
    with pytest.raises(InputError, match="client is closed"):
        detect(*arrays(), client=client)
