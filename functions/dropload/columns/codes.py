"""The codes of values that cannot be loaded."""

from dropload.core.problems import Code


class ValueCode(Code):
    MISSING_VALUE = (
        "missing-value",
        "This column needs a value in every row.",
        "Fill it in.",
        "The column is `required`, or part of the key.",
    )
    NOT_AN_INTEGER = ("not-an-integer", "A column of whole numbers holds text or a fraction.", "Write a whole number.")
    NOT_A_NUMBER = (
        "not-a-number",
        "A column of numbers holds text.",
        "Write the number alone.",
        "If the text is the whole column's unit, set `unit`.",
    )
    AMBIGUOUS_NUMBER = (
        "ambiguous-number",
        "A number such as 1,234 has two readings, a thousand times apart.",
        "Leave out thousands marks.",
        "Or set `decimal`.",
    )
    MIXED_DECIMAL_MARKS = (
        "mixed-decimal-marks",
        "One column has both decimal points and decimal commas.",
        "Use one mark throughout.",
        "`decimal` can state which.",
    )
    MIXED_CURRENCIES = (
        "mixed-currencies",
        "One column has amounts in two currencies.",
        "Give the currency a column of its own.",
        "Or declare this one STRING.",
    )
    WRONG_DECIMAL_MARK = (
        "wrong-decimal-mark",
        "A number does not use the expected decimal mark.",
        "Rewrite it.",
        "Or change `decimal`.",
    )
    OUT_OF_RANGE = (
        "out-of-range",
        "A number is too large or small for its column, or a date is outside the years 1 to 9999.",
        "Correct the value.",
        "If many values are like it, declare another type.",
    )
    TOO_PRECISE = (
        "too-precise",
        "The column cannot hold the value without rounding.",
        "Round it at the source.",
        "If many values are like it, declare another type.",
    )
    LOST_DIGITS = (
        "lost-digits",
        "A long whole number was shortened to a form such as 1.23457E+15, as spreadsheets do.",
        "Export it in full.",
    )
    NOT_A_BOOLEAN = ("not-a-boolean", "The value is neither yes nor no.", "Write true/false, t/f, yes/no, y/n or 1/0.")
    NOT_A_DATE = (
        "not-a-date",
        "The value is not a date in the expected form, or names a day or time that does not exist.",
        "Write a real date in that form.",
        "If these files have changed, `dropload fix` works out their `date_format`.",
    )
    NOT_A_TIME = (
        "not-a-time",
        "The value is not a time of day from 00:00 to 23:59:59.",
        "Write it like 14:30 or 14:30:00.",
        "Or give the column a `date_format`.",
    )
    HAS_A_ZONE = (
        "has-a-zone",
        "The time names a zone or an offset, and the column holds times in no zone.",
        "Leave the zone out.",
        "Or have the column declared as TIMESTAMP.",
    )
    SKIPPED_TIME = (
        "skipped-time",
        "The clocks were put forward over this local time.",
        "Correct the time.",
        "Or change `timezone`.",
    )
    WRONG_EPOCH_UNIT = (
        "wrong-epoch-unit",
        "Every time in a column falls in January 1970, as happens when a count is read in too fine a unit.",
        "Export it as before.",
        "Or change `date_format`.",
    )
    NOT_A_LIST = (
        "not-a-list",
        "The value is not a list of texts.",
        'Write it like ["a", "b"], with no null, list or object inside.',
    )
    NOT_JSON = ("not-json", "The value is not valid JSON, or is nested more than 500 deep.", "Correct it.")
    WRONG_KIND = (
        "wrong-kind",
        "A Parquet or database value is a list, a record or raw bytes that the column cannot hold.",
        "Export it as text.",
        "For lists and records, declare JSON or ARRAY<STRING>.",
    )
    NOT_ALLOWED = (
        "not-allowed",
        "The value is not one of those that the column takes.",
        "Correct it.",
        "Or add it to `enum`.",
    )
    BELOW_MINIMUM = ("below-minimum", "The value is less than the column takes.", "Correct it.", "Or lower `minimum`.")
    ABOVE_MAXIMUM = ("above-maximum", "The value is more than the column takes.", "Correct it.", "Or raise `maximum`.")
    WRONG_PATTERN = (
        "wrong-pattern",
        "The text is not of the form that the column takes.",
        "Correct it.",
        "Or change `pattern`.",
    )
