"""Many small files through a slow bucket, and what an idle run costs afterwards: python -m benchmarks.many_files"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measure import print_table
from dropload.app.run import run_once
from dropload.app.wiring import deploy
from tests.support.faults import Faults

LATENCY = 0.03
_SCHEME = "id:INTEGER, name:STRING, amount:FLOAT, seen:TIMESTAMP"
_ROWS_IN_A_FILE = 20


class Site:
    def __init__(self, folder: str) -> None:
        self._root = Path(folder)
        self._dropped = 0
        (self._root / "bucket").mkdir()
        integration = {"file_name": "*.csv", "scheme": _SCHEME, "date_format": "dd/MM/yyyy HH:mm:ss"}
        (self._root / "dropload.json").write_text(json.dumps({"integrations": {"t": integration}}))

    def drop(self, count: int) -> None:
        for number in range(self._dropped, self._dropped + count):
            path = self._root / f"bucket/{number}.csv"
            rows = (f"{number},user {row},{row}.5,18/04/2017 19:36:55\n" for row in range(_ROWS_IN_A_FILE))
            path.write_text("id,name,amount,seen\n" + "".join(rows))
            os.utime(path, (time.time() - 5,) * 2)
        self._dropped += count

    def run(self, latency: float = 0, days_later: int = 0) -> tuple[float, Counter[str]]:
        """Return the seconds that a pass took, and its calls to each port."""

        def delay(number: int, call: str, arguments: object, when: str) -> None:
            if latency and when == "before" and call.startswith("bucket"):
                time.sleep(latency)

        faults = Faults(delay)
        deployment = deploy(str(self._root / "dropload.json"), lambda: datetime.now(UTC) + timedelta(days_later))
        began = time.perf_counter()
        run_once(faults.wrap(deployment))
        seconds = time.perf_counter() - began
        (loaded,) = deployment.warehouse.query("SELECT COUNT(*) AS n, COUNT(DISTINCT id) AS files FROM t")
        if loaded != {"n": self._dropped * _ROWS_IN_A_FILE, "files": self._dropped}:
            raise SystemExit(f"{self._dropped} files were dropped, but the table has {loaded}.")
        calls = Counter(call.partition(".")[0] for call in faults.calls)
        calls["commits"] = faults.calls.count("warehouse.commit")
        return seconds, calls


def small_files() -> None:
    rows = []
    for count, latency in ((200, 0), (2000, 0), (200, LATENCY), (2000, LATENCY)):
        with tempfile.TemporaryDirectory() as folder:
            site = Site(folder)
            site.drop(count)
            seconds, calls = site.run(latency)
        times = f"{seconds:.1f}", f"{1000 * seconds / count:.1f}"
        rows.append((f"{count:,}", f"{latency * 1000:.0f} ms", *times, f"{calls['bucket']:,}", calls["commits"]))
    print_table(
        "Small files", ("Files", "Added to each call", "Seconds", "ms a file", "Bucket calls", "Load jobs"), rows
    )


def idle_run() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        for loads, rounds in ((10, [10]), (5_000, [4_990])):
            for count in rounds:
                site.drop(count)
                site.run()
            site.run(days_later=1)  # For a day, the last few archived files are watched for growth.
            seconds, calls = site.run()
            rows.append((f"{loads:,}", calls["bucket"], f"{seconds * 1000:.0f}"))
    print_table("An idle run", ("Files loaded before", "Bucket calls", "ms"), rows)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("small", "idle"):
        {"small": small_files, "idle": idle_run}[case]()
