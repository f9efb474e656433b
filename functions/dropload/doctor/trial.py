"""`doctor --full`: real files through a scratch deployment, with every type and strategy, a guard, undo and reload."""

import csv
import io
import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

from dropload.app import replay
from dropload.app.run import run_once
from dropload.app.wiring import checked_config, deployment_for
from dropload.core.results import FileResult, Status
from dropload.doctor.findings import Finding, Health, Unmet, attempt
from dropload.doctor.scratch import ScratchDataset
from dropload.pipeline.context import Deployment
from dropload.replay.table import Options
from dropload.shaping.codes import GuardCode, ShapingCode
from dropload.sql.names import table_sql
from dropload.state.delivery_log import delivery_logs

PART = "trial"

# For each column: its type, its text in the files, and the value that must come back.
_TYPED = {
    "name": ("STRING", 'São "Paulo",\nSP', 'São "Paulo",\nSP'),
    "large": ("INTEGER", "-9223372036854775808", -(2**63)),
    "ratio": ("FLOAT", "0.1", 0.1),
    "price": ("NUMERIC", "12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
    "paid": ("BOOLEAN", "true", True),
    "seen": ("TIMESTAMP", "2024-02-29T23:59:59.999999+01:00", datetime(2024, 2, 29, 22, 59, 59, 999999, UTC)),
    "born": ("DATE", "1899-12-31", date(1899, 12, 31)),
    "opens": ("TIME", "23:59:59.999999", time(23, 59, 59, 999999)),
    "local": ("DATETIME", "2024-03-31T02:30:00.000001", datetime.combine(date(2024, 3, 31), time(2, 30, 0, 1))),
    "tags": ("ARRAY<STRING>", '["a", "é"]', ["a", "é"]),
    "place": ("JSON", '{"lat": 67.174118}', {"lat": 67.174118}),
}
_SCHEME = "id:INTEGER, day:DATE, file:STRING"
_HEADER = ("id", "day", "file")
_STRATEGIES: Mapping[str, Mapping[str, object]] = {
    "append": {"lineage": True},
    "replace": {},
    "replace_file": {},
    "replace_partitions": {"partition_by": "day", "cluster_by": "id"},
    "upsert": {"key": "id"},
}
# Each strategy is sent both files, whose rows are (id, day of the month).
_FILES = {"a": [(1, 1), (2, 1), (3, 2), (4, 2), (5, 2)], "b": [(5, 3), (6, 2), (7, 3)]}
_EXPECTED = {
    "append": "1a 2a 3a 4a 5a 5b 6b 7b",
    "replace": "5b 6b 7b",
    "replace_file": "5b 6b 7b",
    "replace_partitions": "1a 2a 5b 6b 7b",
    "upsert": "1a 2a 3a 4a 5b 6b 7b",
}
_FIRST_FILE = "1a 2a 3a 4a 5a"
_DATED = {"file_name": "dated/rows_{yyyyMMdd}.csv", "insert_strategy": "replace_partitions", "partition_by": "_day"}
_CHANGE_FEED = {
    "insert_strategy": "upsert",
    "key": "id",
    "delete_when": "file = 'gone'",
    "checks": {"ids_are_positive": "MIN(id) > 0"},
}


def run_trial(deployment: Deployment, folder: str) -> Iterator[Finding]:
    """Run the trial in `folder`, an empty one in the bucket, which the caller clears."""
    scratch = ScratchDataset(deployment, f"dropload_doctor_{secrets.token_hex(4)}")
    yield (opened := attempt(PART, "make a scratch dataset", scratch.create))
    if opened.status is not Health.OK:
        return
    trial = _Trial(deployment, folder, scratch)
    try:
        yield (loaded := attempt(PART, "files load and are archived", trial.load))
        if loaded.status is Health.OK:
            yield attempt(PART, "every type arrives unchanged", trial.compare_types)
            for strategy, rows in _EXPECTED.items():
                yield attempt(PART, f"{strategy} leaves the right rows", partial(trial.expect, strategy, rows))
            yield attempt(PART, "a file that is sent again under another name is stopped", trial.repeat)
            yield attempt(PART, "the day in a file's name becomes its partition", trial.load_dated)
            yield attempt(PART, "a file that fails one of the checks is stopped", trial.fail_check)
            yield attempt(PART, "delete_when deletes a key", trial.delete_key)
            yield attempt(PART, "undo takes an append out", partial(trial.undo, "append"))
            yield attempt(PART, "undo brings back what an upsert overwrote", partial(trial.undo, "upsert"))
            yield attempt(PART, "reload changes a column's type in a clustered table", trial.reload)
            yield attempt(PART, "the recorded row counts match the tables", trial.compare_counts)
    finally:
        removed = attempt(PART, "remove the scratch tables", scratch.remove)
    yield removed


class _Trial:
    def __init__(self, deployment: Deployment, folder: str, scratch: ScratchDataset) -> None:
        self._scratch = scratch
        self._real, self._bucket = deployment, deployment.bucket.locate(folder)
        self._deployment = self._deploy(_SCHEME)
        self._last: dict[str, FileResult] = {}

    def load(self) -> None:
        texts = [text for _, text, _ in _TYPED.values()]
        self._drop("types/1.csv", [["id", *_TYPED], [1, *texts], [2, *[""] * len(texts)]])
        self._drop("changes/a.csv", _rows_of("a"))
        for label in _FILES:
            for strategy in _STRATEGIES:
                self._drop(f"{strategy}/rows.csv", _rows_of(label))
            for result in self._run():
                if result.status is not Status.LOADED or not result.moved_to:
                    raise Unmet(f"The file {result.file} should have loaded. {_described(result)}")
                self._last[result.integration] = result

    def compare_types(self) -> None:
        full = {name: value for name, (_, _, value) in _TYPED.items()}
        empty: dict[str, object] = dict.fromkeys(_TYPED) | {"tags": []}
        _require("The rows", self._select("types", ", ".join(_TYPED)), [full, empty])

    def expect(self, name: str, rows: str) -> None:
        found = sorted(f"{row['id']}{row['file']}" for row in self._select(name, "id, file"))
        _require("The rows, as id and file,", " ".join(found), rows)

    def repeat(self) -> None:
        self._drop("append/rows (1).csv", _rows_of("a"))
        self._expect_errors([GuardCode.REPEATS.value])
        self.expect("append", _EXPECTED["append"])

    def load_dated(self) -> None:
        self._drop("dated/rows_20240229.csv", _rows_of("b"))
        self._expect_errors([])
        _require("The days", self._select("dated", "_day"), [{"_day": date(2024, 2, 29)}] * len(_FILES["b"]))

    def fail_check(self) -> None:
        self._drop("changes/b.csv", [_HEADER, (-1, "", "b")])
        self._expect_errors([ShapingCode.CHECK_FAILED.value])
        self.expect("changes", _FIRST_FILE)

    def delete_key(self) -> None:
        self._drop("changes/c.csv", [_HEADER, (1, "", "gone"), (2, "", "c")])
        self._expect_errors([])
        self.expect("changes", "2c 3a 4a 5a")

    def compare_counts(self) -> None:
        warehouse = self._deployment.warehouse
        for head in (log.head for log in delivery_logs(self._deployment.bucket)):
            assert head.table
            partitioning = warehouse.partitioning(head.table)
            if not (partitioning and partitioning.kept_from):
                (counted,) = warehouse.query(f"SELECT COUNT(*) AS n FROM {table_sql(head.table)}")
                found = head.rows, warehouse.row_count(head.table), head.gap
                wanted = counted["n"], counted["n"], 0
                _require(f"The recorded, reported and unexplained rows of {head.table.name}", found, wanted)

    def undo(self, name: str) -> None:
        replay.undo(self._deployment, str(self._last[name].delivery), Options())
        self.expect(name, _FIRST_FILE)

    def reload(self) -> None:
        name = "replace_partitions"
        self._deployment = self._deploy(_SCHEME.replace("id:INTEGER", "id:STRING"))
        replay.reload(self._deployment, name, Options())
        _require("The first id", self._select(name, "id")[:1], [{"id": "1"}])
        self.expect(name, _EXPECTED[name])
        clustering = self._scratch.clustering_of(self._deployment.config.integration(name).table)
        if clustering is not None:
            _require("The clustering", clustering, ["id"])

    def _deploy(self, scheme: str) -> Deployment:
        """Deploy a config that names nobody to notify, so that no message is sent."""
        typed = ", ".join(f"{name}:{kind}" for name, (kind, _, _) in _TYPED.items())
        settings: dict[str, Mapping[str, object]] = {"types": {"scheme": f"id:INTEGER, {typed}"}}
        settings |= {name: {"scheme": scheme, "insert_strategy": name, **more} for name, more in _STRATEGIES.items()}
        settings |= {"dated": {"scheme": scheme, **_DATED}, "changes": {"scheme": _SCHEME, **_CHANGE_FEED}}
        integrations = {
            name: {"file_name": f"{name}/*.csv", **self._scratch.place_of(name), **own}
            for name, own in settings.items()
        }
        written = {"bucket": self._bucket, "warehouse": self._real.config.warehouse, "integrations": integrations}
        return deployment_for(checked_config(written, self._real.config.folder))

    def _drop(self, name: str, rows: Sequence[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self._deployment.bucket.put(name, text.getvalue().encode(), replacing=None)

    def _run(self) -> list[FileResult]:
        report = run_once(self._deployment)
        if report.outages or not report.files:
            raise Unmet(" ".join(report.outages) or "A run found none of the files that were dropped.")
        return report.files

    def _expect_errors(self, codes: Sequence[str]) -> None:
        """Run, and require that the one waiting file gets these error codes."""
        _require("The file's errors", [[error.code for error in result.errors] for result in self._run()], [codes])

    def _select(self, name: str, columns: str) -> list[dict[str, Any]]:
        table = table_sql(self._deployment.config.integration(name).table)
        return self._deployment.warehouse.query(f"SELECT {columns} FROM {table} ORDER BY id")


def _rows_of(label: str) -> list[Sequence[object]]:
    return [_HEADER, *((number, date(2024, 1, day), label) for number, day in _FILES[label])]


def _described(result: FileResult) -> str:
    return " ".join([f"It is {result.status}.", *(error.message for error in result.errors), *result.notes])


def _require(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Unmet(f"{what} should be {wanted}, not {found}. Do not rely on this deployment until that is explained.")
