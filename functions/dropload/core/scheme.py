"""What an integration declares about its files: all that `reading` and `columns` need to know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from zoneinfo import ZoneInfo


class ColumnType(StrEnum):
    STRING = "STRING"
    INTEGER = "INTEGER"
    FLOAT = "FLOAT"
    BOOLEAN = "BOOLEAN"
    TIMESTAMP = "TIMESTAMP"
    DATE = "DATE"
    DATETIME = "DATETIME"
    TIME = "TIME"
    NUMERIC = "NUMERIC"
    STRING_ARRAY = "ARRAY<STRING>"
    JSON = "JSON"

    @property
    def staged(self) -> "ColumnType":
        """The type that carries its values in staged Parquet, from which BigQuery loads no JSON or DATETIME."""
        return {ColumnType.JSON: ColumnType.STRING, ColumnType.DATETIME: ColumnType.TIMESTAMP}.get(self, self)

    @property
    def fingerprint(self) -> str:
        """The text that stands for this type in a stored hash."""
        label = "STRING_ARRAY" if self is ColumnType.STRING_ARRAY else self.value
        return f"<ColumnType.{label}: '{self.value}'>"


# The format that each extension stands for.
FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".psv": "csv",
    ".txt": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xls",
    ".parquet": "parquet",
    ".avro": "avro",
    ".xml": "xml",
}

# The extensions of what a file may be wrapped in. `x.csv.gz` is named like `x.csv`.
PACKINGS = (".gz", ".zip", ".bz2", ".zst", ".pgp", ".gpg", ".asc")

# The types that GoogleSQL spells otherwise.
GOOGLESQL_TYPES = {"INT64": ColumnType.INTEGER, "FLOAT64": ColumnType.FLOAT, "BOOL": ColumnType.BOOLEAN}

# Each delivery records this. Raise it in a release that can read the same file and settings as other values.
READER_VERSION = 3

_FIELDS_IN_FORMAT_1 = 9  # Later fields of a column enter its fingerprint only where they are set.


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    type: ColumnType
    source: str  # the header or JSON key
    required: bool = False
    in_key: bool = False  # needs a value too, but stays nullable in the table so that the strategy can change
    position: int | None = None  # from 1
    date_formats: tuple[str, ...] = ()  # the column's own, else the integration's
    anonymize: bool = False
    description: str | None = None
    other_sources: tuple[str, ...] = ()  # further names, where a file has just one of them all
    may_be_absent: bool = False
    from_path: str | None = None  # a regular expression with one group
    unit: str | None = None
    enum: tuple[str | float | bool, ...] | None = None
    minimum: str | float | None = None
    maximum: str | float | None = None
    pattern: str | None = None
    unique: bool = False
    at: tuple[int, int] | None = None  # In a fixed-width file: its first and last character, from 1.
    scale: int | None = None  # The implied decimal places.
    # Under `delete_when`, the commit holds the rows that do not delete to `required`, and the reader does not.
    empty_in_deletions: bool = False

    @property
    def stored_type(self) -> ColumnType:
        """The type in the table. An anonymized value is read as `type`, and stored as its hash."""
        return ColumnType.STRING if self.anonymize else self.type

    @property
    def needs_value(self) -> bool:
        return self.in_key or (self.required and not self.empty_in_deletions)

    @property
    def fingerprint(self) -> str:
        """The text that stands for this column in a stored hash, so its spelling is part of the state format."""
        later = "".join(
            f", {attribute.name}={getattr(self, attribute.name)!r}"
            for attribute in fields(self)[_FIELDS_IN_FORMAT_1:]
            if getattr(self, attribute.name) is not attribute.default
        )
        return (
            f"Column(name={self.name!r}, type={self.type.fingerprint}, source={self.source!r}, "
            f"required={self.required}, in_key={self.in_key}, position={self.position}, "
            f"date_formats={self.date_formats!r}, anonymize={self.anonymize}, description={self.description!r}"
            f"{later})"
        )


def joined_fingerprints(texts: Sequence[str]) -> str:
    """Join the fingerprints of several columns into one, spelt as stored hashes have them."""
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


@dataclass(frozen=True, kw_only=True)
class Control:
    """Where a file's own counts, sums and checksums are stated."""

    patterns: tuple[str, ...] = ()  # Regular expressions with named groups.
    file: str | None = None  # The name of a companion file, with `{name}` or `{stem}` in it.


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A scheme and the settings for reading it. None means that the file itself has to show."""

    columns: tuple[Column, ...]
    timezone: ZoneInfo
    format: str | None
    delimiter: str | None
    quote: str  # empty: nothing is quoted
    escape: str | None
    header: bool
    skip_rows: int
    encoding: str
    decimal: str | None
    null_values: tuple[str, ...] | None
    extra_columns: str
    max_bad_rows: int
    sheets: tuple[str, ...] = ()
    skip_after_header: int = 0
    footer_rows: int | None = None
    skip_matching: str | None = None  # A regular expression.
    control: Control | None = None
    comment: str | None = None
    row_count: str | None = None  # a regular expression with one group
    short_rows: str = "fail"
    records: str | None = None
    locale: str | None = None
    # An earlier release loaded the file under these settings. To find the rows that it put in, the file is read as it
    # was then, although today it would be refused for its encoding or for totals among its rows.
    has_loaded: bool = False
    # As written, so that only a file that needs the secret asks for it.
    pgp_key: str | None = field(default=None, repr=False)
    pgp_passphrase: str | None = field(default=None, repr=False)
    anonymize_key: bytes | None = field(repr=False)  # set when a column is anonymized
