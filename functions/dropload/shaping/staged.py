"""What `checks` and `delete_when` need of the staged rows, beyond the integration's own columns."""

from msgspec.structs import replace

from dropload.config.model import Integration
from dropload.core.plan import SOURCE_LINE, Field
from dropload.core.scheme import ColumnType
from dropload.shaping.fields import input_fields

HAS_EMPTY_DROP = "has_empty_drop"  # The value of a plan with `checks` that says whether one of its drops has no rows.


def required_unless_deleting(integration: Integration) -> list[str]:
    """Return the `required` columns that the reader lets be empty, since a row that deletes needs only its key."""
    return [column.name for column in integration.layout.columns if column.required and not column.needs_value]


def staged_fields(integration: Integration) -> tuple[Field, ...]:
    """Return the input fields as they are staged. A row's line is added where the commit may have to name it."""
    fields, lenient = input_fields(integration), required_unless_deleting(integration)
    if not lenient:
        return fields
    relaxed = (replace(field, required=False) if field.name in lenient else field for field in fields)
    return tuple(dict.fromkeys([*relaxed, Field(SOURCE_LINE, ColumnType.INTEGER)]))
