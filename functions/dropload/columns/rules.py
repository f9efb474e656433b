"""`enum`, `minimum`, `maximum` and `pattern`, checked on typed values. NULL passes them all."""

from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import Mask, arrow_type, mask_of, matches, present
from dropload.columns.codes import ValueCode
from dropload.columns.parser import Advice, Parsed, setting
from dropload.columns.rule_values import Written, shown, typed_value
from dropload.core.errors import did_you_mean
from dropload.core.problems import Message, column_edit, setting_edit
from dropload.core.scheme import Column, ColumnType

_MOST_LISTED = 20
_IF_BLANK = Message(
    for_operator=f"If an empty text means no value, have {setting('null_values', [''])}.",
    edits=setting_edit("null_values", "", adds=True),
)


class Rules:
    def __init__(self, column: Column, timezone: ZoneInfo) -> None:
        def typed(*values: Written) -> pa.Array:
            return pa.array([typed_value(value, column.type, timezone) for value in values], arrow_type(column.type))

        self._column = column
        self._limits: dict[ValueCode, pa.Array | pa.Scalar | str] = {}
        if column.enum is not None:
            self._limits[ValueCode.NOT_ALLOWED] = typed(*column.enum)
        if column.minimum is not None:
            self._limits[ValueCode.BELOW_MINIMUM] = typed(column.minimum)[0]
        if column.maximum is not None:
            self._limits[ValueCode.ABOVE_MAXIMUM] = typed(column.maximum)[0]
        if column.pattern is not None:
            self._limits[ValueCode.WRONG_PATTERN] = column.pattern

    def check(self, parsed: Parsed) -> Parsed:
        for code in self._limits:
            parsed = parsed.refusing(present(parsed.values) & ~self._passing(parsed.values, code), code)
        return parsed

    def advise(self, text: str, code: ValueCode) -> Advice | None:
        """Return None for a code that is not a rule's."""
        if code not in self._limits:
            return None
        column = self._column
        blank = Message() if text else _IF_BLANK
        if code is ValueCode.NOT_ALLOWED:
            allowed = [shown(value) for value in column.enum or ()]
            more = f" and {len(allowed) - _MOST_LISTED:,} more" if len(allowed) > _MOST_LISTED else ""
            hint = did_you_mean(text, allowed) if column.type is ColumnType.STRING else ""
            edits = column_edit("enum", text, adds=True) if text and column.type is ColumnType.STRING else ()
            return Advice(
                Message(
                    f"This column takes only {', '.join(allowed[:_MOST_LISTED])}{more}.{hint}",
                    "Correct the value.",
                    "Or have it added to `enum`.",
                    edits,
                ).plus(blank),
                "are not among the values allowed",
            )
        if code is ValueCode.WRONG_PATTERN:
            return Advice(
                Message(
                    f"This does not have the form that the column takes, {column.pattern}.",
                    "Correct it.",
                    "Or have `pattern` changed.",
                ).plus(blank),
                "do not have the column's form",
            )
        side, name = ("below", "minimum") if code is ValueCode.BELOW_MINIMUM else ("above", "maximum")
        limit = shown(getattr(column, name))
        return Advice(
            Message(f"This is {side} the column's {name}, {limit}.", "Correct it.", f"Or have `{name}` changed."),
            f"are {side} {limit}",
        )

    def _passing(self, values: pa.Array, code: ValueCode) -> Mask:
        limit = self._limits[code]
        if isinstance(limit, str):
            return matches(values, limit)
        if code is not ValueCode.NOT_ALLOWED:
            return mask_of((pc.greater_equal if code is ValueCode.BELOW_MINIMUM else pc.less_equal)(values, limit))
        if self._column.type is ColumnType.FLOAT:  # adding zero makes -0.0 the same value as 0.0
            values, limit = pc.add(values, 0.0), pc.add(limit, 0.0)
        return mask_of(pc.is_in(values, value_set=limit))
