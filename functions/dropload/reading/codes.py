"""What can be wrong with a file's structure. Codes for single values are in `columns`."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from dropload.core.problems import Code, Message, Problem
from dropload.reading import limits


class FileCode(Code):
    UNKNOWN_FORMAT = (
        "unknown-format",
        "The file's extension does not tell its format.",
        "Rename it.",
        "Or set `format`.",
    )
    WRONG_FORMAT = (
        "wrong-format",
        "The content is not in the expected format.",
        "Save it in that format, or rename it.",
        "`format`, or else the name, says what is expected.",
    )
    BAD_ENCODING = (
        "bad-encoding",
        "The bytes are not text in the expected encoding.",
        "Save as UTF-8.",
        "Or set `encoding`.",
    )
    DAMAGED = (
        "damaged-file",
        "A packed, encrypted, xlsx, Parquet or Avro file is cut short, altered or locked.",
        "Send it again.",
    )
    NOT_ONE_FILE = (
        "not-one-file",
        "A zip holds no file, or files of several formats.",
        "Send only data, in one format.",
    )
    WRONG_KEY = (
        "wrong-key",
        "The file is encrypted to a PGP key that is not set.",
        "Use the right one.",
        "Or set `pgp_key`.",
    )
    WHICH_RECORDS = (
        "which-records",
        "The list of rows in a JSON or XML document is missing or in doubt.",
        "Send one list of rows.",
        "Or set `records`.",
    )
    WHICH_SHEET = (
        "which-sheet",
        "The worksheet to read is missing or in doubt, or one has most of the header.",
        "Put all rows on one sheet.",
        "Or set `sheet`.",
    )
    WHICH_DELIMITER = ("which-delimiter", "Two separators fit a file that has no header.", "", "Set `delimiter`.")
    NO_HEADER = ("no-header", "No line holds the expected column names.", "Add a header.", "Or set `header` to false.")
    ROWS_ABOVE_HEADER = (
        "rows-above-header",
        "Rows of data come before the header.",
        "Move it up.",
        "Or set `skip_rows`.",
    )
    UNEXPECTED_HEADER = (
        "unexpected-header",
        "The file starts with the column names, and is expected without them.",
        "Remove them.",
        "Or set `header` to true.",
    )
    SECOND_HEADER = (
        "second-header",
        "The header comes again in another order, or another table begins.",
        "Send each table as a file of its own.",
    )
    WRONG_TOTAL = (
        "wrong-total",
        "A last row that is labelled as a total does not add up, or a total stands among the rows.",
        "Send the whole file, or remove the row.",
        "To pass over such rows, set `skip_matching`. If they are data, set `footer_rows` to 0.",
    )
    WRONG_FOOTER = (
        "wrong-footer",
        "The file does not end in the expected footer.",
        "Send it whole.",
        "Or change `footer_rows`.",
    )
    WRONG_ROW_COUNT = (
        "wrong-row-count",
        "The file's count of its rows is missing or wrong.",
        "Send the whole file.",
        "`row_count` says where the count is.",
    )
    CONTROL_MISMATCH = (
        "control-mismatch",
        "A count, sum or checksum that is stated for the file is missing or wrong.",
        "Send the whole file.",
        "`control` says where they are stated.",
    )
    NOT_IN_PATH = (
        "not-in-path",
        "The file's path lacks a valid value that is taken from it.",
        "Rename the file.",
        "Or change the column's `from_path`.",
    )
    NOT_UNIQUE = (
        "not-unique",
        "A value that may come only once comes again.",
        "Keep one of its rows.",
        "Or set `unique` to false.",
    )
    REPEATED_PART = (
        "repeated-part",
        "A part of a zip, or a sheet, repeats the rows of another.",
        "Remove one of them.",
    )
    NUL_BYTES = (
        "nul-bytes",
        "The text holds NUL bytes, as a half-written file does.",
        "Send it again.",
        "Or set `encoding`.",
    )
    SWALLOWED_ROWS = (
        "swallowed-rows",
        "A quoted value runs over lines that would each pass as a row.",
        "Remove stray quotes.",
        "Or use `retry --force`.",
    )
    MISSING_COLUMN = (
        "missing-column",
        "An expected column is not in the file.",
        "Add it.",
        "If it was renamed, add the new name to the column's `source`, as `dropload fix` does.",
    )
    REPEATED_COLUMN = ("repeated-column", "A column is in the header, or in one JSON object, twice.", "Keep one.")
    EXTRA_COLUMN = (
        "extra-column",
        "A column is not one of those expected.",
        "Remove it.",
        "Or declare it, or change `extra_columns`.",
    )
    UNCLOSED_QUOTE = ("unclosed-quote", "A quote opens a value and nothing closes it.", "Close it, or remove it.")
    STRAY_QUOTE = (
        "stray-quote",
        "Text follows a value's closing quote.",
        "Double the quotes inside.",
        "Or set `escape`.",
    )
    TOO_FEW_VALUES = ("too-few-values", "A row has fewer values than there are columns.", "Add the missing separators.")
    TOO_MANY_VALUES = (
        "too-many-values",
        "A row has more values than there are columns.",
        "Quote values with separators.",
    )
    BAD_JSON = (
        "bad-json",
        "The text is not valid JSON.",
        "Write one complete object on each line, or one array of them.",
    )
    BAD_XML = (
        "bad-xml",
        "The text is not one complete, valid XML document, or it uses entities.",
        "Send it whole, with & written as &amp;.",
    )
    NOT_AN_OBJECT = ("not-an-object", "A JSON row is not an object.", 'Write each row like {"column": "value"}.')
    NESTED_VALUE = (
        "nested-value",
        "A list or an object is under a column for single values.",
        "Write one value.",
        "Or declare the column as JSON or ARRAY<STRING>.",
    )
    BAD_CELL = (
        "bad-cell",
        "A spreadsheet cell holds an error, a formula with no result or a shortened number.",
        "Mend it.",
    )
    ROW_TOO_LONG = ("row-too-long", "A row is over the size limit.", "Check the line ends, or shorten the row.")
    TOO_MANY_COLUMNS = ("too-many-columns", "A row is over the column limit.", "Check the line ends, or drop columns.")
    TOO_DEEP = ("too-deep", "JSON is nested past the depth limit.", "Flatten it.")
    TOO_LARGE = ("too-large", "Packed data or a workbook is over its size limit.", "Send plain CSV, or split the file.")


class Refusal(Exception):
    """The file fails as a whole, whatever `max_bad_rows` says."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0].message)
        self.problems = problems


def refusal(code: FileCode, message: Message, line: int | None = None) -> Refusal:
    return Refusal(message.problem(code, line=line))


def of_part(problem: Problem, part: str) -> Problem:
    return problem.saying(replace(problem.parts, cause=about_part(problem.cause, part))) if part else problem


def about_part(sentences: str, part: str) -> str:
    return f"In {part}: {sentences}" if part else sentences


@contextmanager
def in_part(part: str) -> Iterator[None]:
    """Name the part or sheet in any refusal."""
    try:
        yield
    except Refusal as refused:
        raise Refusal(*(of_part(problem, part) for problem in refused.problems)) from None


def row_too_long(line: int) -> Refusal:
    return refusal(
        FileCode.ROW_TOO_LONG,
        Message(
            f"This row is longer than the limit of {limits.ROW_BYTES // limits.MIB} MiB.",
            "Check that each row ends with a line break, or shorten it.",
        ),
        line,
    )


def too_many_columns(line: int | None) -> Refusal:
    return refusal(
        FileCode.TOO_MANY_COLUMNS,
        Message(
            f"This row has more than the limit of {limits.COLUMNS:,} columns.",
            "Check that each row ends with a line break, or leave columns out.",
        ),
        line,
    )
