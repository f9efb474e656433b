"""Who hears of a finished batch, and of a column that its files have gained."""

from collections.abc import Sequence

from dropload.alerts.notice import Notice, notice_of_files, notice_to_owners, notices_about
from dropload.config.matching import takers
from dropload.config.model import Config, Integration
from dropload.core.results import FileResult, Status
from dropload.core.text import counted, one_line
from dropload.pipeline.notify.once import short_key
from dropload.pipeline.notify.unencrypted import unencrypted_notices
from dropload.reading.rules.renames import most_alike
from dropload.state.batches import Batch, StagedDrop
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name
from dropload.state.table_lease import TableLease

_COLUMNS_KEPT = 500  # JSON whose keys are data brings new ones for ever
_COLUMNS_NAMED = 20


def batch_notices(
    config: Config, lease: TableLease, batch: Batch, drops: Sequence[StagedDrop], files: Sequence[list[FileResult]]
) -> list[Notice]:
    """Write the notices for the batch's own integration, and for any other that one of its files matched."""
    notices = unencrypted_notices(config, batch, drops)
    for name in dict.fromkeys([batch.integration, *(rival for staged in drops for rival in staged.drop.rivals)]):
        concerned = [
            (result, staged.surprising)
            for staged, results in zip(drops, files, strict=True)
            for result in results
            if name == batch.integration or name in staged.drop.rivals
        ]
        troubles = [result for result, surprising in concerned if result.errors or result.warnings or surprising]
        uploads = [result for result, _ in concerned if result.status is Status.LOADED]
        if name == batch.integration:
            notices += owners_notices(config, lease.name, batch, batch.id, troubles, uploads)
        elif rival := config.integrations.get(name):
            notices += notices_about(rival, batch.id, troubles, uploads)
    return [notice for notice in notices if not (batch.replay and notice.for_sender)]


def owners_notices(
    config: Config,
    journal: str,
    batch: Batch,
    notice_id: str,
    troubles: Sequence[FileResult],
    uploads: Sequence[FileResult] = (),
) -> list[Notice]:
    """Write to the batch's integration, or if that has left the config, to the one with its files or its table."""
    integrations = config.integrations.values()
    owner = config.integrations.get(batch.integration) or next(
        iter(
            takers(integrations, batch.drops[0].drop.name)
            or [writer for writer in integrations if journal_name(writer) == journal]
        ),
        None,
    )
    if owner:
        return notices_about(owner, notice_id, troubles, uploads)
    return notice_of_files(batch.integration, (), notice_id, troubles)


def note_columns(journal: Journal, integration: Integration, drops: Sequence[StagedDrop]) -> None:
    """Queue a notice of the undeclared columns that no earlier file had.

    The first file only sets what is usual: its columns were left out on purpose.
    """
    kind = f"columns of {integration.name}"
    found = (
        (part.name, result.undeclared)
        for staged in drops
        if staged.status in (Status.LOADED, Status.SUPERSEDED)
        for part, result in zip(staged.drop.parts, staged.parts, strict=True)
        if result.rows or result.undeclared
    )
    for file, columns in found:
        is_first, known = kind not in journal.told, journal.told.setdefault(kind, [])
        keys = {short_key(" ".join(name.split()).casefold()): name for name in columns}
        new = {key: keys[key] for key in sorted(keys.keys() - set(known), key=list(keys).index)}
        if len(known) >= _COLUMNS_KEPT:
            break
        known += new
        if new and not is_first:
            journal.queue_notices(_new_columns(integration, file, new))


def _likely_renames(integration: Integration, new_names: Sequence[str]) -> str:
    """Return a sentence for each new name that is spelt like a declared one, which may now be loading as NULL."""
    sources = [column.source for column in integration.layout.columns if not column.from_path]
    pairs = ((name, most_alike(name, sources)) for name in new_names)
    return "".join(f"'{one_line(new)}' may be a new name for '{one_line(old)}'. " for new, old in pairs if old)


def _new_columns(integration: Integration, file: str, new: dict[str, str]) -> list[Notice]:
    headline = counted(len(new), "new column")
    fact = f"{one_line(file)} has {headline} that the scheme does not declare"
    names = ", ".join(f"'{one_line(name)}'" for name in list(new.values())[:_COLUMNS_NAMED])
    is_secret = integration.layout.anonymize_key is not None
    text = (
        f"{fact}{'' if is_secret else f': {names}'}. Its rows were loaded without those values. "
        f"{'' if is_secret else _likely_renames(integration, list(new.values())[:_COLUMNS_NAMED])}"
        f"To keep them, run `dropload fix {integration.name}`, which shows the edit. With `--write` it makes that edit "
        "and fills in the files that are already loaded. Otherwise there is nothing to do, and this is not said again."
    )
    return notice_to_owners(integration, f"columns-{short_key(*new)}", headline, text, brief=f"{fact}.")
