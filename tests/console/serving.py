import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(config_path, *options):
    """`dropload ui` in a process of its own. Yields its address."""
    command = [Path(sys.executable).with_name("dropload"), "ui", "--port", "0", "-c", config_path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+(/\?token=\S+)?", process.stdout.readline())[0]
        finally:
            process.terminate()
