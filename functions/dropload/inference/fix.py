"""`fix`: the edit that lets an integration read all its files, what it does to the table, and carrying it out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from dropload.app.dismiss import dismiss
from dropload.app.replay import reload
from dropload.app.run import keeping_figures
from dropload.app.wiring import deployment_for, without_mail
from dropload.config.file_days import DAY, has_day
from dropload.config.model import Strategy
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem, ProblemError
from dropload.core.results import Decision, Report
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.guards.codes import OrderCode
from dropload.inference.archive import ArchivedFiles
from dropload.inference.config_file import ConfigFile
from dropload.inference.decide import Ask
from dropload.inference.draft import Draft, FeedFile, OnProgress, with_short_scheme
from dropload.inference.file_names import dated_pattern
from dropload.inference.follow import Follower
from dropload.inference.strategy import fitting_strategy
from dropload.pipeline.context import Deployment
from dropload.pipeline.retry import retry_failed
from dropload.replay.commands import TableChange
from dropload.replay.table import Options
from dropload.shaping.codes import GuardCode
from dropload.state.journal_store import journal_name

_REASON = "dropload fix"
_SHAPING_THE_TABLE = ("insert_strategy", "partition_by", "file_name")
_GUARD_CODES = {code.value for code in (*GuardCode, *OrderCode)}
_WIDENS_IN_PLACE = ColumnType.INTEGER, ColumnType.NUMERIC


@dataclass
class Fix:
    """What `fix` proposes for one integration."""

    integration: str
    changes: list[str] = field(default_factory=list)  # What has changed in the feed, a sentence for each.
    doubts: list[str] = field(default_factory=list)  # What only a person can decide.
    edit: dict[str, Any] = field(default_factory=dict)  # The settings to change, each whole. None removes one.
    diff: str = ""
    effects: list[str] = field(default_factory=list)  # What the edit does to the table.
    needs_reload: bool = False
    refusal: Problem | None = None  # Why that reload would be refused.
    will_load: list[str] = field(default_factory=list)  # The failed files that can be read under the edit.
    rows: int = 0  # Of those files.
    unmended: list[tuple[str, Problem]] = field(default_factory=list)  # Those that only their sender can mend.
    held_back: list[tuple[str, Problem]] = field(default_factory=list)  # Readable files that a guard has refused.
    reloaded: list[str] = field(default_factory=list)  # What the reload did, once it is done.
    readmitted: frozenset[str] = frozenset()  # The deliveries with set-aside rows that the reload takes in.
    all_readmitted: list[str] = field(default_factory=list)  # The files of set-aside rows that are then not needed.

    @property
    def has_news(self) -> bool:
        return bool(self.edit or self.doubts or self.will_load or self.unmended)


def propose_fix(config_path: str, name: str, clock: Clock) -> Fix:
    """Return what `dropload fix NAME` proposes. This only reads, so the reload is not tried."""
    return Fixer(ConfigFile(config_path), clock, previews_reload=False).propose(name)


@dataclass
class Fixer:
    target: ConfigFile
    clock: Clock
    ask: Ask = lambda _: None
    stated: Mapping[str, Any] = field(default_factory=dict)  # Reading settings for files that do not load without.
    on_progress: OnProgress = lambda label, done, total: None
    previews_reload: bool = True  # A preview takes the table's lease, and makes working tables.
    will_write: bool = False  # The reload follows at once, and refuses whatever its preview would.

    def propose(self, name: str, samples: Sequence[FeedFile] = ()) -> Fix:
        """Work out the edit from the archive and the failed files, and from `samples` as if they had just failed."""
        integration = self.target.config.integration(name)
        if not integration.file_name:
            raise ConfigError(f"'{name}' is pulled from a source, so it has no files to learn from.")
        deployment = self._deployment(self.target.document)
        archive = ArchivedFiles(deployment, integration)
        files = archive.files_with(samples)
        fix, written = Fix(name), self.target.settings_of(name)
        original = Draft(name, written, self.target.document, self.clock())
        draft = original.copy()
        follower = Follower(
            draft,
            files,
            ask=self.ask,
            stated=self.stated,
            has_table=True,
            on_progress=self.on_progress,
            replaced=cache(archive.replaced_snapshots),
        )
        follower.follow()
        _revise_strategy(draft, files, archive, deployment)
        fix.changes = [*draft.changes, *follower.types_for_guessed_columns()]
        fix.doubts = [*draft.doubts, *_left_undeclared(draft, files)]
        for file in files:
            reading = draft.read(file)
            if not reading.loads:
                fix.unmended.append((file.label, reading.problems[0]))
            elif not file.is_loaded:
                fix.will_load.append(file.label)
                fix.rows += reading.rows
        if draft.integration.strategy is integration.strategy:
            fix.held_back = _held_back([file for file in files if file.label in fix.will_load], archive, draft)
        if draft.settings != original.settings:
            self._work_out_edit(fix, original, draft, written)
            loaded = [file for file in files if file.is_loaded]
            fix.needs_reload = archive.has_deliveries and _needs_reload(original, draft, loaded)
            self._readmit(fix, draft, archive)
            self._preview_reload(fix)
        return fix

    def apply(self, fix: Fix, actor: str) -> Report:
        """Write the edit, reload if the table needs it, and retry. If the reload is refused, `fix.refusal` says why."""
        document = self.target.with_edit(fix.integration, fix.edit)
        # A missing mail password must stop this before the config is touched.
        deployment = replace(deployment_for(self.target.checked(document), self.clock), on_progress=self.on_progress)
        decision = Decision(actor=actor, reason=_REASON)
        if fix.edit:
            self.target.write(document)
        if fix.needs_reload:
            try:
                options = Options(readmit=fix.readmitted, actor=actor, reason=_REASON)
                fix.reloaded = _described(reload(deployment, fix.integration, options))
            except ProblemError as error:
                self.target.write(self.target.document)
                fix.refusal = error.problem
                return Report()
            except BaseException:
                # With the edit in place, a second `fix` would not see that the table still needs its reload.
                self.target.write(self.target.document)
                raise
            for name in fix.all_readmitted:
                with suppress(ConfigError):  # The reload may have replaced its delivery.
                    dismiss(deployment, name, decision)
        if not fix.will_load:
            return Report()
        return retry_failed(keeping_figures(deployment), fix.integration, decision=decision)

    def _deployment(self, document: Any) -> Deployment:
        deployment = deployment_for(without_mail(self.target.checked(document)), self.clock)
        return replace(deployment, on_progress=self.on_progress)

    def _work_out_edit(self, fix: Fix, original: Draft, draft: Draft, written: Mapping[str, Any]) -> None:
        before, after = original.settings, draft.settings
        spelled = with_short_scheme(after) if isinstance(written["scheme"], str) else after
        fix.edit = {name: spelled.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}
        fix.diff = self.target.diff(self.target.with_edit(fix.integration, fix.edit))
        types = {column.name: column.stored_type for column in original.integration.layout.columns}
        columns = draft.integration.layout.columns
        if added := [f"`{column.name}`" for column in columns if column.name not in types]:
            fix.effects.append(f"The table gains {', '.join(added)}.")
        fix.effects += [
            f"`{column.name}` changes from {types[column.name]} to {column.stored_type}."
            for column in columns
            if types.get(column.name, column.stored_type) is not column.stored_type
        ]

    def _readmit(self, fix: Fix, draft: Draft, archive: ArchivedFiles) -> None:
        """Have the reload take in set-aside rows that are now valid, unless they may have been sent again."""
        for rows, delivery, files in archive.set_aside():
            still_bad = sum(draft.read(file).bad_rows for file in files)
            if still_bad >= rows.rows:
                continue
            if archive.may_have_come_again(delivery, rows.rows):
                fix.doubts.append(
                    f"Rows in {rows.name} are valid under this edit, but a later file may hold them already. If none "
                    "does, drop that file into the bucket."
                )
                continue
            fix.readmitted |= {delivery.id}
            fix.needs_reload = True
            mended = f"{counted(rows.rows - still_bad, 'line')} set aside in {rows.name}"
            others = f" Only the other {still_bad:,} there still need mending." if still_bad else ""
            fix.effects.append(f"The reload reads {mended} anew, to load or to pass over.{others}")
            fix.all_readmitted += [] if still_bad else [rows.name]

    def _preview_reload(self, fix: Fix) -> None:
        try:
            deployment = self._deployment(self.target.with_edit(fix.integration, fix.edit))
        except ConfigError as error:  # SQL or another integration depends on what the edit changes.
            fix.refusal = Problem(code="wrong-config", cause=f"The edit does not fit the rest of the config. {error}")
            return
        if not fix.needs_reload:
            fix.effects.append("The rows that are in the table stay as they are.")
            return
        if not self.previews_reload:
            fix.effects.append("The table is reloaded from the archive. `dropload fix` first shows what that changes.")
            return
        # Another strategy removes rows, and how many is always said first.
        if self.will_write and fix.edit.keys().isdisjoint(_SHAPING_THE_TABLE):
            fix.effects.append("The table is reloaded from the archive.")
            return
        try:
            changes = reload(deployment, fix.integration, Options(dry_run=True, readmit=fix.readmitted))
        except ProblemError as error:
            fix.refusal = error.problem
            return
        fix.effects += _described(changes)


def _described(changes: Sequence[TableChange]) -> list[str]:
    sentences = []
    for change in changes:
        sentences.append(
            f"{change.table} is reloaded from {counted(change.files_read, 'file')} in the archive, which takes out "
            f"{counted(change.rows_removed, 'row')} and puts in {change.rows_added:,}."
        )
        sentences += change.notes
    return sentences


def _held_back(readable: Sequence[FeedFile], archive: ArchivedFiles, draft: Draft) -> list[tuple[str, Problem]]:
    errors = archive.last_errors(readable)
    refused = [(file.label, errors[file.label]) for file in readable if file.label in errors]
    held = [(label, problem) for label, problem in refused if problem.code in _GUARD_CODES]
    # Under `replace` only the latest file matters, since it takes the place of the others.
    return held[-1:] if draft.integration.strategy is Strategy.REPLACE else held


def _revise_strategy(draft: Draft, files: Sequence[FeedFile], archive: ArchivedFiles, deployment: Deployment) -> None:
    """Give up `append` for a feed of snapshots or windows. Where a person chose it, a file must have been refused."""
    integration = draft.integration
    writers = [
        other for other in deployment.config.integrations.values() if journal_name(other) == journal_name(integration)
    ]
    if integration.strategy is not Strategy.APPEND or not integration.refuses_repeats:
        return
    was_refused = any(not file.is_loaded and draft.read(file).loads for file in files)
    if len(writers) > 1 or not integration.has_one_table or ("insert_strategy" in draft.settings and not was_refused):
        return
    fit = fitting_strategy(draft, files)
    if not fit or fit.strategy is Strategy.APPEND:
        return
    edit = {"insert_strategy": fit.strategy.value} | ({"partition_by": fit.partition_by} if fit.partition_by else {})
    if fit.partition_by == DAY and not has_day(integration) and "variants" not in draft.settings:
        edit["file_name"] = dated_pattern([file.name for file in files], draft.now) or ""
    if not archive.is_whole:
        draft.doubts.append(f"{fit.evidence} The strategy stays, since the archive lacks files whose rows could go.")
    elif draft.change(edit):
        draft.changes.append(f"{fit.evidence} The strategy becomes `{fit.strategy}`.")


def _left_undeclared(draft: Draft, files: Sequence[FeedFile]) -> Iterator[str]:
    if draft.integration.layout.anonymize_key and any(draft.read(file).undeclared for file in files):
        yield "Some files have undeclared columns. They may be personal, like the anonymized ones, so none is added."


def _needs_reload(original: Draft, draft: Draft, loaded: Sequence[FeedFile]) -> bool:
    """Say whether the table differs from the one that the edited config would have made."""
    if any(original.settings.get(name) != draft.settings.get(name) for name in _SHAPING_THE_TABLE):
        return True
    types = {column.name: column.stored_type for column in draft.integration.layout.columns}
    retyped = {(column.stored_type, types[column.name]) for column in original.integration.layout.columns}
    if any(old is not new for old, new in retyped - {_WIDENS_IN_PLACE}):
        return True
    return any(_reads_otherwise(original, draft, file) for file in loaded)


def _reads_otherwise(original: Draft, draft: Draft, file: FeedFile) -> bool:
    old, new = original.layout_of(file), draft.layout_of(file)
    if old == new:
        return False
    if replace(old, columns=(), null_values=new.null_values, skip_matching=new.skip_matching) != replace(
        new, columns=()
    ):
        return True
    patterns = {column.name: column.date_formats for column in new.columns}
    if any(patterns[column.name][: len(column.date_formats)] != column.date_formats for column in old.columns):
        return True
    before, after = original.read(file), draft.read(file)
    return not after.loads or (before.rows, +before.filled) != (after.rows, +after.filled)
