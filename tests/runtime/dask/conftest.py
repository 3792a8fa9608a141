import pytest


@pytest.fixture(scope="module")
def cluster():
    """It ends with its file, since an idle cluster still takes a sixth of a core."""
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    # These wake a thread in each worker every 10 or 20 ms, only for the dashboard and for warnings.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
    with dask.config.set(quiet), distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.fixture
def client(cluster):
    """Not Dask's default client, so whatever reaches the cluster was sent through this one."""
    from distributed import Client

    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2)
        yield connected
