"""What each action does. It calls the function of its command, and adds only the preview."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import asdict, replace

from dropload.app import replay
from dropload.app.check_file import CheckedFile, check_file
from dropload.app.check_paths import Candidate
from dropload.app.dismiss import dismiss, dismiss_days
from dropload.app.run import keeping_figures
from dropload.app.wiring import read_config
from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.config.matching import matches
from dropload.config.model import Config, Integration, Strategy
from dropload.console.formats import cell
from dropload.core.errors import ConfigError
from dropload.core.plan import Table
from dropload.core.results import Decision, FileResult, Report, Status, abridged
from dropload.core.text import counted
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import FailedDrop, read_failed
from dropload.pipeline.record import settings_hash
from dropload.pipeline.retry import retry_failed, retry_mended
from dropload.pipeline.routing import table_for
from dropload.replay.commands import TableChange, find_delivery
from dropload.replay.table import Options
from dropload.shaping.fields import is_private
from dropload.state.actions import Action, ActionFindings, ActionKind
from dropload.state.delivery_log import DeliveryLog
from dropload.state.drops import digest
from dropload.state.journal_store import journal_name

_ROWS_SHOWN = 10
_ERRORS_KEPT = 200
_LARGEST_TRIAL = 200 * 2**20  # A trial needs a copy on disk, which on Cloud Run is memory.
_LONGEST_NAME = 200
_EFFECTS = {
    Strategy.APPEND: "Its rows will be added to the table {}.",
    Strategy.REPLACE: "Its rows will replace all the rows of the table {}.",
    Strategy.REPLACE_FILE: "Its rows will replace those of the file that it stands in for, if any, in the table {}.",
    Strategy.REPLACE_PARTITIONS: "Its rows will replace all the rows of their days in the table {}.",
    Strategy.UPSERT: "Its rows will overwrite those with the same key in the table {}, and the others will be added.",
}
_STALE = "The table, the file or the config has changed since the preview, so nothing was done. Preview it again."
_STALE_AFTER_UPLOAD = (
    "The table has changed since the preview, so nothing was loaded. Your file is now in Failed/, in the place of the "
    "original. Preview a retry of it."
)


def hides_cells(config: Config, integration: Integration) -> bool:
    """Say whether the integration's files may be anonymized or encrypted."""
    layout = integration.layout
    return is_private(config, integration) or bool(layout.pgp_key or layout.pgp_passphrase)


@dataclass
class Operation:
    """One action on one deployment. Its methods raise what the commands raise."""

    deployment: Deployment
    config_path: str
    action: Action
    upload: bytes | None  # It is there only in the request that brought it.

    def preview(self) -> ActionFindings:
        basis = self._basis()  # It is taken first, so that a change during the preview makes it stale too.
        if self.action.kind is ActionKind.UNDO:
            changes = replay.undo(self.deployment, self.action.target, Options(dry_run=True))
            files = find_delivery(self.deployment, self.action.target).delivery.files
            taken = f"This takes back {files[0].name}" + (
                f", and all {len(files)} files of its drop." if files[1:] else "."
            )
            notes = _described(changes, "{} will go from the table {}, and {} will come.")
            return ActionFindings(notes=(taken, *notes), basis=basis)
        if self.upload is not None:
            self.deployment.bucket.put(self.action.upload, self.upload, replacing=None)
        return replace(self._preview_load(), basis=basis)

    def carry_out(self) -> ActionFindings:
        action, deployment = self.action, self.deployment
        decision = Decision(actor=action.actor, reason=action.reason)
        match action.kind:
            case ActionKind.CHECK:
                return self._check_upload()
            case ActionKind.DISMISS:
                return _dismissed(dismiss(deployment, action.target, decision))
            case ActionKind.DISMISS_DAY:
                day = date.fromisoformat(action.target)
                return _dismissed(dismiss_days(deployment, action.integration, [day], decision))
            case ActionKind.UNDO:
                self._refuse_if_stale()
                options = Options(actor=action.actor, reason=action.reason, precondition=self._refuse_if_stale)
                changes = replay.undo(deployment, action.target, options)
                return ActionFindings(notes=_described(changes, "{} went from the table {}, and {} came."))
            case ActionKind.RETRY | ActionKind.FORCE | ActionKind.UPLOAD:
                return self._retry(decision)

    def _retry(self, decision: Decision) -> ActionFindings:
        """Load the failed drop, unless its table changes before the lease on it is taken."""
        action, previewed, is_stale = self.action, self._table_state(), False
        self._refuse_if_stale()  # So `previewed` is as the preview found it.

        def is_as_previewed() -> bool:
            nonlocal is_stale
            is_stale = self._table_state() != previewed
            return not is_stale

        if action.kind is ActionKind.UPLOAD:
            report = self._retry_mended(decision, is_as_previewed)
        else:
            deployment, force = keeping_figures(self.deployment), action.kind is ActionKind.FORCE
            report = retry_failed(deployment, action.target, force=force, decision=decision, may_retry=is_as_previewed)
        if is_stale:
            raise ConfigError(_STALE_AFTER_UPLOAD if action.kind is ActionKind.UPLOAD else _STALE)
        return _reported(report)

    @property
    def _integration(self) -> Integration:
        return self.deployment.config.integration(self.action.integration)

    @cached_property
    def _failed(self) -> tuple[FailedDrop, dict[str, ObjectVersion]]:
        """Return the failed drop that the action is about, and its files by their names in `Failed/`."""
        folder = read_failed(self.deployment)
        for drop in folder.drops:
            if self.action.target in drop.files and drop.integration == self.action.integration:
                names = (archived for _, archived in (*drop.failure.parts, *drop.failure.companions))
                return drop, {name: folder.stored[name] for name in names if name in folder.stored}
        raise ConfigError(f"{self.action.target} is not in Failed/ any more, so nothing was done.")

    def _table(self) -> Table | None:
        """Return the table that the failed drop would load into, unless its name gives none."""
        failure = self._failed[0].failure
        table = table_for(self.deployment.config, self._integration, failure.name, failure.dated)
        return table if isinstance(table, Table) else None

    def _basis(self) -> str:
        """Digest all that the outcome depends on: the config, the table's deliveries and rows, and the failed files."""
        state: list[object] = [read_config(self.config_path)[0], settings_hash(self._integration)]
        state += [self._integration.strategy, self._integration.key]
        if self.action.kind is not ActionKind.UNDO:
            drop, files = self._failed
            state += [drop.is_dismissed, [stored.version for stored in files.values()]]
        return digest(msgspec.json.encode([*state, *self._table_state()]).decode())

    def _table_state(self) -> list[object]:
        """Return values that change with the deliveries or the row count of the action's table."""
        if self.action.kind is ActionKind.UNDO:
            journal, table_name, _ = find_delivery(self.deployment, self.action.target)
        elif table := self._table():
            journal, table_name = journal_name(self._integration), table.name
        else:
            return []
        head = DeliveryLog(self.deployment.bucket, journal, table_name).head
        rows = self.deployment.warehouse.row_count(head.table) if head.table else None
        return [table_name, head.last_commit, head.pages, head.records, rows]

    def _refuse_if_stale(self) -> None:
        if self._basis() != self.action.findings.basis:
            raise ConfigError(_STALE)

    def _retry_mended(self, decision: Decision, may_retry: Callable[[], bool]) -> Report:
        bucket = self.deployment.bucket
        if not (waiting := bucket.find(self.action.upload)):
            raise ConfigError("The uploaded file has expired, so nothing was done. Upload it again.")
        with bucket.open(waiting) as stream:
            content = stream.read()
        original = self._failed[1][self.action.target]
        report = retry_mended(keeping_figures(self.deployment), original, content, decision, may_retry)
        bucket.delete(waiting)
        return report

    def _preview_load(self) -> ActionFindings:
        """Read copies of the failed drop's files as `check` does, and say what their rows would do to the table."""
        drop, files = self._failed
        notes = []
        if table := self._table():
            rows = self.deployment.warehouse.row_count(table)
            effect = _EFFECTS[self._integration.strategy].format(table.name)
            notes.append(f"{effect} The table has {counted(rows or 0, 'row')} now.")
        if sum(stored.size for stored in files.values()) > _LARGEST_TRIAL:
            return ActionFindings(
                notes=(*notes, "It is too large to read for a preview. The load itself checks every row.")
            )
        with TemporaryDirectory() as folder:
            for dropped, archived in (*drop.failure.companions, *drop.failure.parts):
                if archived == self.action.target and self.upload is not None:
                    _path_in(folder, dropped).write_bytes(self.upload)
                elif archived in files:
                    self._download(files[archived], _path_in(folder, dropped))
            parts = [dropped for dropped, archived in drop.failure.parts if archived in files]
            return replace(self._checked(folder, parts, drop.failure.dated), notes=tuple(notes))

    def _check_upload(self) -> ActionFindings:
        name, pattern = self.action.target, self._integration.file_name or ""
        with TemporaryDirectory() as folder:
            _path_in(folder, name).write_bytes(self.upload or b"")
            findings = self._checked(folder, [name], uploaded=None)
        if matches(pattern.rpartition("/")[2], name):
            return findings
        return replace(findings, notes=(f"A run would not take a file of this name. It takes `{pattern}`.",))

    def _download(self, stored: ObjectVersion, path: Path) -> None:
        try:
            with self.deployment.bucket.open(stored) as stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        except VersionNotFound:
            raise ConfigError(f"{stored.name} changed while it was being read. Preview it again.") from None

    def _checked(self, folder: str, names: Iterable[str], uploaded: datetime | None) -> ActionFindings:
        config = self.deployment.config
        checked = [self._check(folder, name, uploaded) for name in names]
        rows = [] if hides_cells(config, self._integration) else checked[0].preview
        results = [
            FileResult(**{key: value for key, value in asdict(file).items() if key != "preview"}) for file in checked
        ]
        return ActionFindings(
            files=abridged(results, _ERRORS_KEPT),
            first_rows=tuple({name: cell(value, config.timezone) for name, value in row.items()} for row in rows),
        )

    def _check(self, folder: str, name: str, uploaded: datetime | None) -> CheckedFile:
        deployment, path = self.deployment, _path_in(folder, name)
        candidate = Candidate(path=path, name=name, integrations=[self._integration], uploaded=uploaded)
        size = path.stat().st_size

        def advance(more_bytes: int) -> None:
            deployment.on_progress(name, more_bytes, size)

        return check_file(deployment.config, candidate, _ROWS_SHOWN, deployment.clock, advance)


def _path_in(folder: str, name: str) -> Path:
    """Return a path for a copy that keeps what it can of the name, and never leads out of the folder."""
    pieces = name.translate(str.maketrans("\\:\0", "/__")).split("/")
    kept = [piece.encode()[-_LONGEST_NAME:].decode(errors="ignore") for piece in pieces]
    path = Path(folder, *([piece for piece in kept if piece.strip(". ")] or ["file"]))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _described(changes: list[TableChange], sentence: str) -> tuple[str, ...]:
    notes: list[str] = []
    for change in changes:
        notes += [sentence.format(counted(change.rows_removed, "row"), change.table, f"{change.rows_added:,}")]
        notes += change.notes
    return tuple(notes) or ("It has been undone already.",)


def _dismissed(results: list[FileResult]) -> ActionFindings:
    return ActionFindings(files=tuple(results), notes=() if results else ("There was nothing left to dismiss.",))


def _reported(report: Report) -> ActionFindings:
    notes = list(report.outages)
    if any(file.status is Status.WAITING for file in report.files):
        notes.append("A file that waits has not loaded. If it is still in Failed/ after the next run, try it again.")
    elif not report.files:
        notes.append("Nothing was loaded: no integration takes the file's name now, or another run came first.")
    return ActionFindings(files=abridged(report.files, _ERRORS_KEPT), notes=tuple(notes))
