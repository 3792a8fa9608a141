from tests.jobs.conftest import hook  # noqa: F401
