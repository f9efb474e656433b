"""Where journals are kept in the bucket. Each table has one, and a family of dated or file-named tables shares one."""

from dropload.buckets.port import Bucket
from dropload.config.model import Integration
from dropload.core.parallel import in_parallel
from dropload.state.documents import DamagedState, Document, paths_under
from dropload.state.journal import Journal


def journal_name(integration: Integration) -> str:
    """Return the name that the integrations of one table, or of one family of tables, have in common."""
    table = integration.table
    name = f"{integration.name}.files" if integration.use_file_name_as_table else table.name
    if integration.append_date:
        name += ".dated"
    return ".".join(filter(None, (table.project, table.dataset, name))).lower()


def journal_of(bucket: Bucket, name: str) -> Document[Journal]:
    return Document(bucket, f"journals/{name}", Journal)


def read_journals(bucket: Bucket, damaged: dict[str, str] | None = None) -> dict[str, Journal]:
    """Read every journal, including those of tables that have left the config, whose open work must be finished.

    A journal that cannot be read is left out, and the reason is put into `damaged`.
    """

    def read(name: str) -> Journal | None:
        try:
            return journal_of(bucket, name).read()
        except DamagedState as error:
            if damaged is not None:
                damaged[name] = str(error)
            return None

    names = [path.removeprefix("journals/") for path in paths_under(bucket, "journals")]
    return {name: journal for name, journal in zip(names, in_parallel(read, names), strict=True) if journal}
