"""A chat server that we did not write: `transformers serve` with a very small model, on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 300  # the first start downloads the model


@contextmanager
def real_server(max_tokens: int = 24) -> Iterator[dict]:
    """Yields an entry for `models`. The server makes about 20 tokens a second, one request at a time."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    raise RuntimeError(f"transformers serve did not start:\n{output.read()[-2000:]}")
                time.sleep(0.5)
            url = f"http://127.0.0.1:{port}/v1"
            yield {"model": MODEL, "base_url": url, "concurrency": 1, "params": {"max_tokens": max_tokens}}
        finally:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
