"""Tables, the plan of a commit, and the warehouse's answer to it. All SQL here is GoogleSQL.

A `Plan` is stored in the journal, so a commit is finished as it was begun whatever the config has become.
"""

from msgspec import Struct, field

from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType

STAGED = "_dropload_staged"
"""The name by which a plan's SQL reads the staged rows."""

# INTEGER columns that are staged when a plan lists them. Each rises in the order of arrival.
DROP_NUMBER = "_dropload_drop"  # shared by the parts of one drop
FILE_NUMBER = "_dropload_file"
ROW_NUMBER = "_dropload_row"  # within its file

# Staged when a plan lists them: STRING, INTEGER, TIMESTAMP, STRING.
SOURCE_FILE = "_source_file"
SOURCE_LINE = "_source_line"
LOADED_AT = "_loaded_at"
DELIVERY = "_delivery"


class Table(Struct, frozen=True):
    project: str = field(name="project")  # empty in DuckDB
    dataset: str = field(name="dataset")
    name: str = field(name="name")


class Field(Struct, frozen=True, omit_defaults=True):
    name: str = field(name="name")
    type: ColumnType = field(name="type")  # JSON is staged as text
    required: bool = field(name="required", default=False)
    description: str | None = field(name="description", default=None)

    @property
    def fingerprint(self) -> str:
        """The text that stands for this field in a stored hash, so its spelling is part of the state format."""
        return (
            f"Field(name={self.name!r}, type={self.type.fingerprint}, required={self.required}, "
            f"description={self.description!r})"
        )


class TableSpec(Struct, frozen=True, kw_only=True):
    """A table to create, or to change in place: by new optional columns, and from INTEGER to NUMERIC.

    Any other difference refuses the commit.
    """

    table: Table = field(name="table")
    fields: tuple[Field, ...] = field(name="fields")
    partition_by: str | None = field(name="partition_by", default=None)
    owner: str = field(name="owner")  # recorded when the table is created
    exclusive: bool = field(name="exclusive", default=False)  # refuse an existing table that this owner did not create
    cluster_by: tuple[str, ...] = field(name="cluster_by", default=())  # of a new table, where the warehouse clusters
    # The partitioning is dropload's own choice, so an existing table may lack it.
    partition_if_new: bool = field(name="partition_if_new", default=False)
    # Whether `dropload reload` of the owner can rebuild the table. Pulled rows have no archive.
    reloadable: bool = field(name="reloadable", default=True)
    # For a side table of a replay, the table whose rows it holds. On BigQuery it takes that table's key, and expires.
    side_of: Table | None = field(name="side_of", default=None)


class Refused(Struct, frozen=True):
    """The commit changed nothing, and never will under its id."""

    code: str = field(name="code")
    cause: str = field(name="message")
    for_sender: str = field(name="for_sender", default="")
    for_operator: str = field(name="for_operator", default="")

    @property
    def problem(self) -> Problem:
        return Problem(code=self.code, cause=self.cause, for_sender=self.for_sender, for_operator=self.for_operator)

    @property
    def message(self) -> str:
        return self.problem.message


class Check(Struct, frozen=True):
    """A step that refuses the commit if its query returns a row. The row's one STRING fills `{}` in the cause."""

    sql: str = field(name="sql")
    code: str = field(name="code")
    cause: str = field(name="message")
    for_sender: str = field(name="for_sender", default="")
    for_operator: str = field(name="for_operator", default="")
    # False for one that reads whole tables and seldom fails. If it does, BigQuery keeps the plan's new, empty columns.
    is_rehearsed: bool = field(name="rehearsed", default=True)

    def refusal(self, found: str | None) -> Refused:
        """Return the answer to a commit for which the query found this value."""
        return Refused(self.code, self.cause.replace("{}", found or ""), self.for_sender, self.for_operator)


class Value(Struct, frozen=True):
    """The one value of a query that runs before the steps, which read it as `@name`.

    BigQuery prunes partitions by such a value, as it does not by a subquery. A DELETE of the form
    `WHERE @name AND ...` is not even started, and so not billed, unless that BOOLEAN is true.
    """

    name: str = field(name="name")
    type: ColumnType = field(name="type")
    sql: str = field(name="sql")


class Plan(Struct, frozen=True, kw_only=True):
    target: TableSpec = field(name="target")
    staged: tuple[Field, ...] = field(name="staged")  # the columns of the staged Parquet files, in order
    # One transaction; none: append the staged rows as they are.
    steps: tuple[str | Check, ...] = field(name="steps", default=())
    # A query, run last, for (FILE_NUMBER, rows left after shaping).
    counts: str | None = field(name="counts", default=None)
    others: tuple[TableSpec, ...] = field(name="others", default=())  # further tables that the steps write
    values: tuple[Value, ...] = field(name="values", default=())
    # A table of the target's fields that takes the target's place, once the steps, all Checks, have passed.
    # It lies at the target's `work_place`, and may be gone afterwards.
    # Such a plan has no `others`, `values` or `counts`.
    swap_in: Table | None = field(name="swap_in", default=None)
    # The rows are of a file with anonymized columns, so the engine's messages, which quote cells, are withheld.
    private: bool = field(name="private", default=False)


class RowCounts(Struct, frozen=True):
    """How many rows the target had just before a commit, and just after it."""

    before: int = field(name="before")  # 0 if there was no table
    after: int = field(name="after")


class Landed(Struct, frozen=True):
    identity: str = field(name="identity")  # of the target, as `Warehouse.identity` gives it
    # The plan's counts, where it has them and they can still be read.
    counts: dict[int, int] | None = field(name="counts", default=None)
    # None where they cannot be known, or where partitions expire and so rows go with no writer.
    rows: RowCounts | None = field(name="rows", default=None)


ABANDONED = Refused("gave-up", "The load was given up.")
