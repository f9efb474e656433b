"""The SQL of a commit's jobs, and how its answer is read back from them."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from dropload.core.plan import STAGED, Check, Field, Plan, Refused, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.sql.names import name_sql, table_sql, type_sql
from dropload.warehouses.bigquery.api import BigQueryFault
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.fit import differs, rejected, side_table_changed
from dropload.warehouses.port import Existing

# A script can be reported as failed after its COMMIT went through. A row written in the transaction settles it.
RECEIPT_FIELDS = (
    Field("job", ColumnType.STRING, description="A dropload job whose transaction was committed."),
    Field("file_number", ColumnType.INTEGER),
    Field("rows_left", ColumnType.INTEGER),
    Field("rows_before", ColumnType.INTEGER, description="The target's rows when the transaction began."),
    Field("rows_after", ColumnType.INTEGER, description="The target's rows when the transaction ended."),
)
_Names = Mapping[tuple[str, str], str]  # (dataset, table) -> the SQL to put in its place
_STAGED_KEY = ("", STAGED)
_VARIABLE = "_dropload_value_"
_ROWS_BEFORE = "_dropload_rows_before"
_ROWS_AFTER = "_dropload_rows_after"
_NOTE = re.compile(r"SELECT 1 -- dropload (refused|failed) ([0-9a-f]+)")
_CHECK_FAILED = re.compile(r"dropload-check-(\d+)<(.*)>end", re.DOTALL)
_SCRATCH_SHORT = re.compile(r"dropload-scratch-holds-\d+")


def receipts_table(plan: Plan) -> Table:
    """Keep receipts out of the work dataset, where they would expire."""
    return msgspec.structs.replace(plan.target.side_of or plan.target.table, name="_dropload_commits")


def receipt_query(plan: Plan, job_id: str) -> str:
    """Select every column, since a table that an earlier release made may not have the row counts yet."""
    return f"SELECT * FROM {table_sql(receipts_table(plan))} WHERE job = '{job_id}'"


def note(outcome: Refused | BigQueryFault) -> str:
    """Return SQL that does nothing. Its job takes an id, and its text tells every later reader why."""
    kind = "refused" if isinstance(outcome, Refused) else "failed"
    return f"SELECT 1 -- dropload {kind} {msgspec.json.encode(outcome).hex()}"


def read_note(sql: str) -> Refused | BigQueryFault | None:
    if not (noted := _NOTE.fullmatch(sql)):
        return None
    text = bytes.fromhex(noted[2])
    return (
        msgspec.json.decode(text, type=Refused)
        if noted[1] == "refused"
        else msgspec.json.decode(text, type=BigQueryFault)
    )


def transaction(plan: Plan, scratch: Table, rows: int, job_id: str, *, count_rows: bool = True) -> str:
    """Return the script that runs the plan's steps and writes a receipt. Its result is the target's row counts.

    A transaction sees no other writer's rows, so the counts differ by exactly its own change. A COUNT(*) with no
    filter reads no column, and so no bytes are billed for it.
    """
    names = {_STAGED_KEY: table_sql(scratch)}
    steps = [_step(number, step, names) for number, step in enumerate(plan.steps)]
    if count_rows:
        count = f"(SELECT COUNT(*) FROM {table_sql(plan.target.table)})"
        steps = [f"SET {_ROWS_BEFORE} = {count}", *steps, f"SET {_ROWS_AFTER} = {count}"]
    statements = [
        f"DECLARE {_ROWS_BEFORE}, {_ROWS_AFTER} INT64",
        *_variables(plan),
        "BEGIN TRANSACTION",
        *_opening(plan, scratch, rows, names),
        *steps,
        _write_receipt(plan, job_id, names),
        "COMMIT TRANSACTION",
        f"SELECT {_ROWS_BEFORE} AS rows_before, {_ROWS_AFTER} AS rows_after",
    ]
    return ";\n".join(statements)


def rehearsal(plan: Plan, scratch: Table, rows: int, existing: Mapping[Table, Sequence[Existing]]) -> str:
    """Return a script of the same steps, with an empty temporary table in the place of each table that they write.

    Until the first write, the tables that exist are read as they will be once altered. After it, no check on them
    can be rehearsed.
    """
    empty, creates = {_STAGED_KEY: table_sql(scratch)}, []
    real = {}
    for number, spec in enumerate((plan.target, *plan.others)):
        key = spec.table.dataset, spec.table.name
        empty[key] = name = f"_dropload_rehearsal_{number}"
        columns = ", ".join(f"{name_sql(field.name)} {type_sql(field.type)}" for field in spec.fields)
        creates.append(f"CREATE TEMP TABLE {name} ({columns})")
        if spec.table in existing:
            real[key] = _as_altered(spec, existing[spec.table])
    steps, written = [], False
    for number, step in enumerate(plan.steps):
        if isinstance(step, Check) and not step.is_rehearsed:
            continue
        written |= not isinstance(step, Check)
        if not written:
            steps.append(_step(number, step, empty | real))
        elif not (isinstance(step, Check) and _renamed(step.sql, real) != _renamed(step.sql, {})):
            steps.append(_step(number, step, empty))
    opening = _opening(plan, scratch, rows, empty | real)
    return ";\n".join([*_variables(plan), *creates, "BEGIN TRANSACTION", *opening, *steps, "ROLLBACK TRANSACTION"])


def fill_twin(spec: TableSpec, side: Table, twin: Table) -> str:
    names = ", ".join(name_sql(field.name) for field in spec.fields)
    return f"INSERT INTO {table_sql(twin)} ({names}) SELECT {names} FROM {table_sql(side)}"


def checks_before_swap(plan: Plan, side: Table, twin: Table) -> str:
    checks = [_step(number, step, {}) for number, step in enumerate(plan.steps)]
    return ";\n".join([_require_rows(twin, f"(SELECT COUNT(*) FROM {table_sql(side)})"), *checks])


def judge(plan: Plan, fault: BigQueryFault) -> Refused | BigQueryFault:
    """Return what a failed job means: a refusal, or a fault that a later attempt may get past."""
    checks = {str(number): step for number, step in enumerate(plan.steps) if isinstance(step, Check)}
    if (failed := _CHECK_FAILED.search(fault.message)) and (check := checks.get(failed[1])):
        return check.refusal(failed[2])
    if _SCRATCH_SHORT.search(fault.message) or (fault.reason == "notFound" and "_dropload_scratch" in fault.message):
        return BigQueryFault("jobBackendError", "The scratch table had expired.")
    if fault.reason == "notFound" and "_dropload_replay_" in fault.message:
        return side_table_changed(plan.target).answer
    if "too many partitions" in fault.message.lower() and not fault.passing:
        return Refused(
            WarehouseCode.TOO_MANY_DAYS.value,
            cause=f"The rows fall on too many days of '{plan.target.partition_by}': BigQuery writes 4,000 in one load "
            "and keeps 10,000 in a table.",
            for_sender="Split the file by date.",
            for_operator="If the table needs that many days, set 'partition_by' to another column.",
        )
    if plan.swap_in and fault.final:
        why = "" if plan.private else f": {fault.message.rstrip('.')}"
        return differs(plan.target, f"BigQuery cannot replace it all at once{why}.").answer
    return rejected(plan, fault.message) if fault.final else fault


def _write_receipt(plan: Plan, job_id: str, names: _Names) -> str:
    """Return the INSERT of one row for the job, and one more for each file that the plan counts."""
    every_row = f"'{job_id}', {_ROWS_BEFORE}, {_ROWS_AFTER}"
    rows = f"SELECT {every_row}, CAST(NULL AS INT64), CAST(NULL AS INT64)"
    if plan.counts:
        rows += f" UNION ALL SELECT {every_row}, counts.* FROM ({_renamed(plan.counts, names)}) AS counts"
    columns = "job, rows_before, rows_after, file_number, rows_left"
    return f"INSERT INTO {table_sql(receipts_table(plan))} ({columns}) {rows}"


def _variables(plan: Plan) -> list[str]:
    return [f"DECLARE {_VARIABLE}{value.name} {type_sql(value.type)}" for value in plan.values]


def _opening(plan: Plan, scratch: Table, rows: int, names: _Names) -> Iterator[str]:
    if plan.staged:
        yield _require_rows(scratch, str(rows))
    for value in plan.values:
        yield f"SET {_VARIABLE}{value.name} = ({_renamed(value.sql, names)})"


def _require_rows(scratch: Table, rows: str) -> str:
    """Return a check of the row count, so that an expired scratch table cannot pass for an empty file."""
    count = f"(SELECT COUNT(*) FROM {table_sql(scratch)})"
    return _raise_if(f"{count} != {rows}", f"'dropload-scratch-holds-', CAST({count} AS STRING)")


def _step(number: int, step: str | Check, names: _Names) -> str:
    if isinstance(step, Check):
        query = _renamed(step.sql, names)
        found = f"SUBSTR(IFNULL((SELECT * FROM ({query}) LIMIT 1), ''), 1, 300)"
        return _raise_if(f"EXISTS ({query})", f"'dropload-check-', '{number}<', {found}, '>end'")
    statement = _renamed(step, names)
    condition = _condition(step)
    return f"IF {_VARIABLE}{condition} THEN {statement}; END IF" if condition else statement


def _condition(sql: str) -> str | None:
    """Return the name of the value in `DELETE ... WHERE @name AND ...`."""
    from sqlglot import exp

    from dropload.sql.syntax import parse_one

    if not (sql.startswith("DELETE") and (where := parse_one(sql).args.get("where"))):
        return None
    first = where.this
    while isinstance(first, exp.And):
        first = first.this
    return first.name if isinstance(first, exp.Parameter) else None


def _as_altered(spec: TableSpec, columns: Sequence[Existing]) -> str:
    types = {column.name.lower(): column.type for column in columns}
    items = []
    for field in spec.fields:
        name, old_type = name_sql(field.name), types.get(field.name.lower())
        if old_type == field.type:
            items.append(name)
        else:
            items.append(f"CAST({name if old_type else 'NULL'} AS {type_sql(field.type)}) AS {name}")
    return f"(SELECT {', '.join(items)} FROM {table_sql(spec.table)})"


def _raise_if(condition: str, parts: str) -> str:
    return f"IF {condition} THEN RAISE USING MESSAGE = CONCAT({parts}); END IF"


def _renamed(sql: str, names: _Names) -> str:
    """Rename tables and parameters in the parsed statement, so that a name inside a user's text stays as it is."""
    from sqlglot import exp

    from dropload.sql.syntax import parse_one, render

    tree = parse_one(sql)
    for parameter in list(tree.find_all(exp.Parameter)):
        parameter.replace(exp.var(f"{_VARIABLE}{parameter.name}"))
    for table in list(tree.find_all(exp.Table)):
        if name := names.get((table.db, table.name)):
            table.replace(exp.Table(this=exp.var(name), alias=table.args.get("alias"), joins=table.args.get("joins")))
    return render(tree)
