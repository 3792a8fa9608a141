"""Stopping promptly on Ctrl-C, or on a request to terminate.

A KeyboardInterrupt alone is not enough: it waits for compiled code to return, and numba's compiler can swallow it.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_SIGNALS = signal.SIGINT, signal.SIGTERM
_GRACE_SECONDS = 2.0

received = threading.Event()
handled = threading.Event()  # Set by whoever catches the interrupt, and then takes the time to close things.
unfinished_files: set[Path] = set()


@contextmanager
def stopping_promptly(status: int) -> Iterator[None]:
    """A signal raises KeyboardInterrupt, and ends the process with ``status`` if that is not handled soon."""
    received.clear()
    handled.clear()
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(reader, status), daemon=True)
    watcher.start()
    wakeup, hook = signal.set_wakeup_fd(writer.fileno()), sys.unraisablehook
    handlers = {number: signal.signal(number, _interrupt) for number in _SIGNALS}
    sys.unraisablehook = lambda ignored: None if received.is_set() else hook(ignored)
    try:
        yield
    finally:
        handled.set()
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(wakeup)
        writer.shutdown(socket.SHUT_RDWR)
        writer.close()
        watcher.join()


def _interrupt(*_: Any) -> None:
    received.set()
    raise KeyboardInterrupt


def _watch(reader: socket.socket, status: int) -> None:
    with reader:
        while number := reader.recv(1):
            if number[0] in _SIGNALS and not handled.wait(_GRACE_SECONDS):
                for path in unfinished_files.copy():
                    path.unlink(missing_ok=True)
                show_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""  # The progress display hid it.
                os.write(2, show_cursor + b"Interrupted.\n")
                os._exit(status)
