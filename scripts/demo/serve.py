"""Serve a SmolLM2 model on loopback with llama.cpp, for as long as a `with` block lasts."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from urllib.request import urlopen


@contextmanager
def serve(model: str, folder: Path, *, slots: int) -> Iterator[str]:
    """Yield the base URL of the server. The GGUF file is made in `folder` on first use."""
    weights = folder / f"{model}.gguf"
    if not weights.exists():
        folder.mkdir(parents=True, exist_ok=True)
        converter = Path(__file__).parents[1] / "to_gguf.py"
        subprocess.run([sys.executable, converter, f"HuggingFaceTB/{model}", weights], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --alias {model} -np {slots} -c {slots * 1024}"
    command = ["llama-server", "--model", str(weights), *options.split()]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            while not _answers(f"http://127.0.0.1:{port}/health"):
                if server.poll() is not None:
                    sys.exit(f"llama-server stopped; see {log.name}")
                sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _answers(url: str) -> bool:
    try:
        urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True
