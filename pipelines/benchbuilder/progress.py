"""Progress lines. They go to stderr one under another, so that they read the same in a job's log."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("benchbuilder")

_HEARTBEAT_SECONDS = 30


class _Stderr(logging.Handler):
    last_line = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        _Stderr.last_line = time.monotonic()
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_progress() -> None:
    """Send progress to stderr, unless the caller has given the `benchbuilder` logger a handler."""
    if not log.handlers:
        log.addHandler(_Stderr())
        log.setLevel(log.level or logging.INFO)
        log.propagate = False


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


@contextmanager
def heartbeat(name: str) -> Iterator[None]:
    """Say that `name` is still running whenever nothing else has been said for half a minute."""
    started, finished = time.monotonic(), threading.Event()

    def beat() -> None:
        while not finished.wait(5):
            if time.monotonic() - max(_Stderr.last_line, started) >= _HEARTBEAT_SECONDS:
                log.info("%s: running for %s", name, duration(time.monotonic() - started))

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
