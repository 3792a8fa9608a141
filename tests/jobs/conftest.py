import pytest

from tests.jobs.helpers import webhook


@pytest.fixture
def hook(monkeypatch):
    """A webhook at ${HOOK}."""
    pytest.importorskip("requests")
    with webhook() as server:
        monkeypatch.setenv("HOOK", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
