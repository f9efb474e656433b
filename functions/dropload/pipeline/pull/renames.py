"""Hand a source's bookmark on when its integration is renamed and keeps its table."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from dropload.config.model import Config, Strategy
from dropload.core.problems import Problem, ProblemError
from dropload.pipeline.codes import LoadCode
from dropload.pipeline.context import Context
from dropload.pipeline.pull.port import PullSource
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name
from dropload.state.progress import Progress


def find_renames(config: Config, journal: Journal, sources: Sequence[PullSource]) -> dict[str, str]:
    """Map each former name that plainly stands for one of these sources to the name that it has now."""
    pairs = []
    for source in sources:
        candidates = _candidates(config, journal, source).items()
        same = [name for name, progress in candidates if progress.source_print == source.fingerprint]
        # A bookmark that has no print is known only by its connection and table.
        alike = [name for name, progress in candidates if not progress.source_print and _label(progress) == source.name]
        pairs += [(former, source.integration.name) for former in same or alike]
    uses = Counter(pair for names in pairs for pair in enumerate(names))
    return {former: name for former, name in pairs if uses[0, former] == uses[1, name] == 1}


def refuse_unclear_rename(context: Context, journal: Journal, source: PullSource) -> None:
    """Raise ProblemError where starting afresh might append rows twice, and going on might skip some."""
    integration = source.integration
    candidates = list(_candidates(context.config, journal, source))
    if not candidates or integration.strategy is not Strategy.APPEND:
        return
    if integration.has_one_table and context.warehouse.identity(integration.table) is None:
        return
    names = " or ".join(f"'{name}'" for name in candidates)
    cause = f"The table holds rows of {names}, which has left the config, and this integration may pull the same ones."
    remedy = (
        "If it was renamed, give it its former name for one run, and then change only the name. If its rows are "
        f"others, load them all with: dropload savepoints clear {integration.name}"
    )
    raise ProblemError(Problem(code=LoadCode.UNCLEAR_RENAME, cause=cause, for_operator=remedy))


def rename_progress(journal: Journal, former: str, name: str) -> None:
    """Give an integration, in the journal, all that it had loaded under its former name."""
    if former in journal.progress and _is_new(journal.progress_of(name)):
        journal.progress[name] = journal.progress.pop(former)


def disown_others(journal: Journal, name: str, now: datetime) -> bool:
    """Record an operator's word that a new integration is not a renamed one. Return False if none could be."""
    progress = journal.progress_of(name)
    in_doubt = _is_new(progress) and any(other.cursor is not None for other in journal.progress.values())
    if in_doubt:
        progress.cursor_updated = now
    return in_doubt


def _candidates(config: Config, journal: Journal, source: PullSource) -> dict[str, Progress]:
    """Return the bookmarks that no integration of the table has, if this source has none and they might be its own."""
    if not _is_new(journal.progress_of(source.integration.name)):
        return {}
    table = journal_name(source.integration)
    present = {name for name, writer in config.integrations.items() if journal_name(writer) == table}
    return {
        name: progress
        for name, progress in journal.progress.items()
        if name not in present and progress.cursor is not None and source.may_have_been(_label(progress))
    }


def _is_new(progress: Progress) -> bool:
    """Say whether the bookmark has never been moved, set or cleared."""
    return progress.cursor is None and progress.cursor_updated is None


def _label(progress: Progress) -> str:
    return (progress.last_file or "").partition(" part ")[0]
