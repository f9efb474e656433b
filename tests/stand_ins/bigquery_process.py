"""The local-bigquery program, started once for all the tests of a process."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

HOME = Path(__file__).parents[2] / ".tools" / "bigquery"


class Running(NamedTuple):
    port: int
    objects: Path  # where it looks for gs://bucket/name


@cache
def local_bigquery():
    assert (HOME / "installed").exists(), "Run scripts/install-bigquery-stand-in.sh first."
    folder = Path(tempfile.mkdtemp(prefix="local-bigquery-"))
    port, grpc_port = _free_ports(2)
    launcher = Path(__file__).with_name("bigquery_launcher.py")
    command = [HOME / "venv/bin/python", "-P", launcher, "--host", "127.0.0.1", "--data-dir", folder]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port), "--grpc-port", str(grpc_port)],
            env={"HOME": str(HOME), "PATH": os.defpath, "TZ": "UTC"},
            stdout=log,
            stderr=log,
        )
    atexit.register(_stop, process, folder)
    deadline = time.monotonic() + 120
    while not _listens(port):
        assert process.poll() is None, (folder / "log").read_text()
        assert time.monotonic() < deadline, "local-bigquery did not start"
        time.sleep(0.1)
    return Running(port, folder / "gcs")


def _free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _stop(process, folder):
    process.kill()
    process.wait()
    shutil.rmtree(folder, ignore_errors=True)
