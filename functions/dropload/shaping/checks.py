"""The rules for a drop's typed rows that only SQL can hold it to, as steps that refuse its commit."""

from sqlglot import exp

from dropload.columns.codes import ValueCode
from dropload.config.model import Config, Integration
from dropload.core.errors import at_setting
from dropload.core.plan import DROP_NUMBER, SOURCE_LINE, STAGED, Check, Value
from dropload.core.scheme import ColumnType
from dropload.core.text import one_line
from dropload.shaping.codes import ShapingCode
from dropload.shaping.expressions import aggregates_in, typed_aggregate_condition
from dropload.shaping.fields import input_fields, is_private
from dropload.shaping.joins import ROWS
from dropload.shaping.shape import typed_rows
from dropload.shaping.staged import HAS_EMPTY_DROP, required_unless_deleting
from dropload.sql.names import name_sql
from dropload.sql.plain import read_staged
from dropload.sql.syntax import call, cast, literal, render

EMPTY_DROP = Value(HAS_EMPTY_DROP, ColumnType.BOOLEAN, f"SELECT NOT EXISTS (SELECT 1 FROM {STAGED})")
_SHOWN = {"COUNT", "COUNTIF", "SUM", "AVG"}  # Others give a cell as it is, of any length.


def declared_checks(config: Config, integration: Integration) -> tuple[Check, ...]:
    """Return a step for each check. They need DROP_NUMBER and EMPTY_DROP. Raises ConfigError."""
    fields = input_fields(integration)
    rows = f"(SELECT {', '.join(map(read_staged, fields))}, {DROP_NUMBER} FROM {STAGED}) AS {ROWS}"
    # The sum of one row is that row's cell.
    shows_figures = not (is_private(config, integration) or integration.layout.pgp_key)
    shows_figures &= not integration.layout.pgp_passphrase
    checks = []
    for name, text in integration.checks.items():
        with at_setting(f"integrations.{integration.name}.checks.{name}"):
            condition = typed_aggregate_condition(text, fields, integration.shaping.conditions)
        figures = _figures(condition) if shows_figures else []
        evidence = call("CONCAT", literal(one_line(text)), *figures) if figures else literal(one_line(text))
        verdicts = f"SELECT {render(condition)} AS passed, {render(evidence)} AS evidence FROM {rows}"
        # A drop with no rows makes no group, so the second query stands in for it.
        checks.append(
            Check(
                f"SELECT evidence FROM ({verdicts} GROUP BY {DROP_NUMBER} UNION ALL {verdicts} WHERE FALSE "
                f"HAVING @{HAS_EMPTY_DROP}) AS verdicts WHERE NOT passed LIMIT 1",
                ShapingCode.CHECK_FAILED.value,
                f"The rows do not pass the check '{name}': {{}}.",
                "Correct the file and send it again.",
                "If the file is right, change 'checks' and run `dropload retry`.",
            )
        )
    return tuple(checks)


def required_values(integration: Integration) -> tuple[Check, ...]:
    """Return a step for each `required` column that only the rows which meet `delete_when` may leave empty."""
    if not (names := required_unless_deleting(integration)):
        return ()
    rows = render(typed_rows(integration, [] if integration.lineage else [SOURCE_LINE], deleting=False))
    return tuple(
        Check(
            f"SELECT CAST({SOURCE_LINE} AS STRING) FROM ({rows}) AS {ROWS} WHERE {name_sql(name)} IS NULL "
            f"ORDER BY {SOURCE_LINE} LIMIT 1",
            ValueCode.MISSING_VALUE.value,
            f"The column '{name}' is empty on line {{}}, and needs a value in every row that does not delete its key.",
            "Fill it in.",
        )
        for name in names
    )


def _figures(condition: exp.Expr) -> list[exp.Expr]:
    """Return the pieces of a text that gives the counts and sums behind a verdict."""
    shown = {render(found).replace("`", ""): found for found in aggregates_in(condition) if found.name in _SHOWN}
    pieces: list[exp.Expr] = []
    for label, aggregate in shown.items():
        pieces.append(literal(f"{' and' if pieces else ', where'} {label} is "))
        pieces.append(call("IFNULL", cast(aggregate.copy(), ColumnType.STRING), literal("NULL")))
    return pieces
