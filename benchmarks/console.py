"""Timing the pages of a console that runs as its own process."""

import re
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.measure import ROUNDS, print_table


def time_pages(title: str, ui_command: Sequence[str | Path], pages: Mapping[str, str]) -> None:
    opener, rows = build_opener(ProxyHandler({})), []
    with subprocess.Popen([*ui_command, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            for name, path in pages.items():
                times = []
                for _ in range(ROUNDS):
                    time.sleep(0.2)  # a person's pause
                    began = time.perf_counter()
                    with opener.open(address + path) as response:
                        response.read()
                    times.append(1000 * (time.perf_counter() - began))
                rows.append((name, f"{statistics.median(times):.0f}", f"{max(times):.0f}"))
        finally:
            server.terminate()
    print_table(title, ("", "Median ms", "Slowest ms"), rows)
