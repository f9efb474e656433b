"""The files that `fix` learns from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from dropload.app.missing_rows import Logs, SetAsideRows
from dropload.config.file_days import has_day
from dropload.config.matching import day_time_in
from dropload.config.model import Integration, Strategy
from dropload.core.parallel import in_parallel
from dropload.core.problems import Problem
from dropload.inference.draft import FeedFile
from dropload.inference.file_names import dated_pattern
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import read_failed
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import delivery_logs
from dropload.state.effect import Effect, fates, in_effect
from dropload.state.history import newest_first
from dropload.state.journal_store import journal_name, journal_of


class ArchivedFiles:
    """An integration's files: those whose rows are in its tables, and those that failed."""

    def __init__(self, deployment: Deployment, integration: Integration) -> None:
        self._deployment, self._integration = deployment, integration
        bucket = deployment.bucket
        self._deliveries = [
            delivery
            for log in delivery_logs(bucket, journal_name(integration))
            for delivery in in_effect(log.newest_first())
            if delivery.integration == integration.name and not delivery.pulled
        ]
        names = [file.archived for delivery in self._deliveries for file in delivery.files if file.archived]
        self._stored = dict(zip(names, in_parallel(bucket.find, names), strict=True))
        self._files_of = {delivery.id: list(self._archived(delivery)) for delivery in self._deliveries}
        self.has_deliveries = bool(self._deliveries)
        self.is_whole = all(len(self._files_of[found.id]) == len(found.files) for found in self._deliveries)
        self.files: list[FeedFile] = []

    def files_with(self, samples: Sequence[FeedFile]) -> list[FeedFile]:
        """Return all the files in order. They get the day in their names even where `file_name` has no braces."""
        now, bucket, folder = self._deployment.clock(), self._deployment.bucket, read_failed(self._deployment)
        failed = [
            FeedFile(
                name=name, label=label, open=partial(bucket.open, stored), size=stored.size, uploaded=drop.failure.dated
            )
            for drop in folder.drops
            if drop.integration == self._integration.name and not drop.is_dismissed
            for name, label in drop.failure.parts
            if (stored := folder.stored.get(label))
        ]
        loaded = [file for delivery in reversed(self._deliveries) for file in self._files_of[delivery.id]]
        files = [*loaded, *failed, *(replace(sample, uploaded=now) for sample in samples)]
        pattern = self._integration.file_name
        if files and not has_day(self._integration):
            pattern = dated_pattern([file.name for file in files], now)
        times = {file: day_time_in(pattern or "", file.name) for file in files}
        files.sort(key=lambda file: (str(times[file] or "") if has_day(self._integration) else "", file.uploaded))
        self.files = [replace(file, day=time.date()) if (time := times[file]) else file for file in files]
        return self.files

    def replaced_snapshots(self, count: int) -> list[FeedFile]:
        """Return the files of the last deliveries that `replace` has taken out of the table, newest first."""
        if self._integration.strategy is not Strategy.REPLACE:
            return []
        bucket = self._deployment.bucket
        replaced = (
            delivery
            for log in delivery_logs(bucket, journal_name(self._integration))
            for delivery, effect, _ in fates(log.newest_first())
            if effect is Effect.REPLACED and delivery.integration == self._integration.name
        )
        deliveries = list(islice(replaced, count))
        names = [file.archived for delivery in deliveries for file in delivery.files if file.archived]
        self._stored |= {name: bucket.find(name) for name in names}
        return [file for delivery in deliveries for file in self._archived(delivery)]

    def last_errors(self, failed: Collection[FeedFile]) -> dict[str, Problem]:
        """Return, by label, why each of these files failed when it was last tried."""
        labels, errors = {file.label for file in failed}, dict[str, Problem]()
        since = min((file.uploaded for file in failed if file.uploaded), default=None)
        for record in newest_first(self._deployment.bucket, [self._integration.name]) if since else ():
            for result in record.files:
                if result.moved_to in labels and result.errors:
                    errors.setdefault(result.moved_to, result.errors[0])
            if len(errors) == len(labels) or (since and record.at < since):
                break
        return errors

    def set_aside(self) -> Iterator[tuple[SetAsideRows, Delivery, list[FeedFile]]]:
        """Yield the set-aside rows that still want attention, with the files that they came from."""
        journal = journal_of(self._deployment.bucket, journal_name(self._integration)).read()
        by_label = {file.label: file for file in self.files}
        for rows in Logs(self._deployment).set_aside(self._integration, journal):
            if rows.delivery and len(archived := self._files_of.get(rows.delivery.id, ())) == 1:
                yield rows, rows.delivery, [by_label[file.label] for file in archived]

    def may_have_come_again(self, delivery: Delivery, rows: int) -> bool:
        """Say whether a later file could hold so many mended rows of this one, which would then be there twice."""
        return self._integration.strategy.keeps_files_apart and any(
            other.loaded > delivery.loaded and other.day == delivery.day and (other.day or other.rows_read <= rows)
            for other in self._deliveries
        )

    def _archived(self, delivery: Delivery) -> Iterator[FeedFile]:
        for file in delivery.files:
            if stored := self._stored.get(file.archived or ""):
                yield FeedFile(
                    name=file.name,
                    label=stored.name,
                    open=partial(self._deployment.bucket.open, stored),
                    size=stored.size,
                    uploaded=delivery.dated or delivery.uploaded,
                    is_loaded=True,
                )
