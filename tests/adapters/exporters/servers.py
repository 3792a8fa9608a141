"""Real servers on loopback, which a test starts and ends."""

import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener


def fetch(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
        return response.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def eventually(attempt, seconds=120):
    """The first true value that ``attempt`` gives."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := attempt():
                return value
        except OSError:
            pass
        time.sleep(0.2)
    raise TimeoutError("The server never gave the answer that was waited for.")


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
