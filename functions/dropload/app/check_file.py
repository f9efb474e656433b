"""Trying one local file as a run would load it, and keeping nothing."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from msgspec import field
from msgspec.structs import asdict, replace

from dropload.app.check_paths import Candidate
from dropload.app.wiring import deployment_for, without_mail
from dropload.config.companions import companion_name, comparable
from dropload.config.model import Config, Integration
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Status
from dropload.core.streams import watched
from dropload.pipeline.codes import ambiguous
from dropload.shaping.fields import is_private
from dropload.state.deliveries import RowSample

if TYPE_CHECKING:
    import pyarrow as pa

    from dropload.pipeline.check import EarlierFiles, Trial
    from dropload.pipeline.stage.files import OnRows

Rows = list[dict[str, Any]]


class CheckedFile(FileResult, frozen=True, kw_only=True):
    """What a run would make of a file, with its first rows as they would reach the table."""

    preview: Rows = field(name="preview", default_factory=list)


def check_file(
    config: Config, candidate: Candidate, rows: int, clock: Clock, on_progress: Callable[[int], None]
) -> CheckedFile:
    return check_files(config, [candidate], rows, clock, on_progress)[0]


def check_files(
    config: Config, candidates: Sequence[Candidate], rows: int, clock: Clock, on_progress: Callable[[int], None]
) -> list[CheckedFile]:
    """Try each file on its own. `on_progress` is told the size of each block that is read."""
    from dropload.pipeline.check import EarlierFiles  # Arrow is slow to import.

    earlier_files = cache(lambda: EarlierFiles(deployment_for(without_mail(config), clock)))
    tried = (_try(config, candidate, rows, clock, on_progress, earlier_files) for candidate in candidates)
    return [CheckedFile(**asdict(result), preview=preview) for result, preview in tried]


def _try(
    config: Config,
    candidate: Candidate,
    rows: int,
    clock: Clock,
    on_progress: Callable[[int], None],
    earlier_files: "Callable[[], EarlierFiles]",
) -> tuple[FileResult, Rows]:
    from dropload.pipeline.check import try_file

    file, dropped, matching = candidate.path, candidate.name, candidate.integrations
    integration = matching[0]
    if len(matching) > 1:
        errors = (ambiguous([rival.name for rival in matching]),)
        return FileResult(integration=integration.name, file=dropped, status=Status.FAILED, errors=errors), []
    if not integration.layout.columns:
        raise ConfigError(f"'{integration.name}' has no scheme to check a file against.")
    companion, notes = _companion_beside(file, integration)
    if isinstance(companion, Problem):
        return FileResult(integration=integration.name, file=dropped, status=Status.FAILED, errors=(companion,)), []

    earlier_samples: list[RowSample] = []
    with suppress(ConfigError, Outage):  # `judged` meets the same fault, and says so.
        earlier_samples = earlier_files().samples_to_compare(integration, dropped)

    def reopen() -> BinaryIO:
        return file.open("rb")

    def read(on_rows: "OnRows | None") -> "Trial":
        with file.open("rb", buffering=0) as raw:
            stream = watched(raw, lambda block: on_progress(len(block)))
            return try_file(
                config,
                integration,
                stream,
                dropped,
                clock(),
                rows,
                reopen,
                companion=companion,
                also_to=on_rows,
                earlier_samples=earlier_samples,
                uploaded=candidate.uploaded,
            )

    if integration.wait_for and integration.checks:
        notes.append(f"Its 'checks' were not tried, since they hold for all the parts under {integration.wait_for}.")
    trial = _read_and_checked(config, integration, dropped, clock, read)
    trial = dataclasses.replace(trial, result=replace(trial.result, notes=(*trial.result.notes, *notes)))
    result = trial.result
    if candidate.has_loaded:
        result = replace(
            result, notes=(*result.notes, "It is in Uploaded/, so it was not compared with earlier files.")
        )
    elif result.status is Status.VALID:
        try:
            result = earlier_files().judged(integration, trial)
        except (ConfigError, Outage, QueryError) as error:
            result = replace(result, notes=(*result.notes, f"It could not be compared with earlier files. {error}"))
    if trial.first_rows is None or result.status is Status.FAILED:
        return result, []
    return _with_shaped_rows(config, integration, result, trial.first_rows, clock)


def _with_shaped_rows(
    config: Config, integration: Integration, result: FileResult, rows: "pa.Table", clock: Clock
) -> tuple[FileResult, Rows]:
    if not (integration.shaping or integration.delete_when):
        return result, rows.to_pylist()
    from dropload.shaping.preview import preview

    warehouse = deployment_for(without_mail(config), clock).warehouse
    try:
        return result, preview(config, integration, rows, warehouse)
    except QueryError as error:
        reason = "the warehouse's message could quote an anonymized file." if is_private(config, integration) else error
        note = f"The rows are shown before shaping, which could not be tried: {reason}"
        return replace(result, notes=(*result.notes, note)), rows.to_pylist()


def _read_and_checked(
    config: Config, integration: Integration, name: str, clock: Clock, read: "Callable[[OnRows | None], Trial]"
) -> "Trial":
    if integration.wait_for:
        integration = dataclasses.replace(integration, checks={})
    if not (integration.checks or integration.delete_when):
        return read(None)
    from dropload.app.local_checks import read_and_check

    return read_and_check(config, integration, name, clock(), read)


def _companion_beside(file: Path, integration: Integration) -> tuple[str | Problem | None, list[str]]:
    """Return the text of the file's companion, if one is read, and a note if there is no companion."""
    from dropload.pipeline.stage.companions import size_problem, states_figures, text_in

    if not (wanted := companion_name(integration, file.name)):
        return None, []
    companion = next((path for path in file.parent.iterdir() if comparable(path.name) == comparable(wanted)), None)
    if not companion:
        return None, [f"No {wanted} lies beside it, so 'control' was not tried. A run would wait for that companion."]
    if not states_figures(integration):
        return None, []
    with companion.open("rb") as stream:
        return size_problem(companion.name, companion.stat().st_size) or text_in(stream, integration), []
