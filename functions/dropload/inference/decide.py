"""From the evidence to types and settings. What the sample leaves open is asked, or stays STRING."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from dropload.columns.convert import NULL_MARKERS
from dropload.core.scheme import ColumnType
from dropload.core.text import one_line
from dropload.inference.dates import Patterns, order_of, with_every_ordinal
from dropload.inference.evidence import Evidence
from dropload.inference.identifiers import why_no_number
from dropload.inference.names import words_of

_SOUNDS_LIKE_A_DATE = re.compile(
    r"dat[eu]|day|time|when|born|birth|dob|creat|updat|modif|expir|epoch|(^|_)(at|on|dt|ts)$|[a-z](?-i:At|On)$",
    re.IGNORECASE,
)
_SOUNDS_LIKE_A_SERIAL = {"date", "datum", "dob", "timestamp", "datetime"}
_SOUNDS_LIKE_MONEY = re.compile(
    r"(?:price|amount|amt|cost|fee|charge|balance|revenue|salary|wage|debit|credit|tax|vat|subtotal|payment|refund"
    r"|spend|profit|income|expense|budget|deposit|withdrawal|usd|eur|gbp|chf|prix|montant|solde|precio|importe|preco"
    r"|valor|prezzo|importo|prijs|bedrag|soll|haben|\w*(?:preis|betrag|saldo|umsatz|kosten))"
)
# These are money only where they have a fraction: a total may count anything.
_MAY_BE_MONEY = {"total", "net", "gross", "paid", "due", "sale", "discount", "shipping", "netto", "brutto", "summe"}
_NO_AMOUNT = re.compile(
    r"id|no|nr|num|number|code|count|type|center|centre|year|month|day|score|phone|by|rate|percent|cent"
)
_DATABASE_NULLS = {"NULL", "null", "\\N", "(null)", "<null>"}
_ERRORS_FOR_NO_VALUE = {"#N/A", "#DIV/0!"}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_LONGEST_SHOWN = 40


class Question(NamedTuple):
    """What only the user can tell."""

    option: str  # the one of `dropload init` that answers it
    doubt: str
    answers: tuple[tuple[str, str], ...]  # each with its meaning


Ask = Callable[[Question], str | None]


@dataclass
class Choice:
    name: str
    evidence: Evidence
    type: ColumnType = ColumnType.STRING
    patterns: Patterns = ()
    unit: str | None = None

    def become(self, kind: ColumnType) -> None:
        """Take a type that needs no setting."""
        self.type, self.patterns, self.unit = kind, (), None


@dataclass
class SchemeDecision:
    columns: list[Choice]
    settings: dict[str, Any] = field(default_factory=dict)  # of the whole integration
    notes: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # a sentence for each question that got no answer


def decide(
    columns: Mapping[str, Evidence], ask: Ask, now: datetime, *, decimal: str | None, commas: bool, has_nulls: bool
) -> SchemeDecision:
    """Choose each column's type, and the settings that those types need.

    `decimal` is the user's own setting, and `commas` says whether they separate the file's values.

    A format that `has_nulls` of its own, such as JSON, writes NULL only as text.
    """
    decision = SchemeDecision([Choice(name, evidence) for name, evidence in columns.items()])
    dated, numeric = [], []
    for column in decision.columns:
        evidence, numbers = column.evidence, column.evidence.numbers
        if plain := evidence.plain_type():
            column.type = plain
        elif _holds_dates(column, now):
            dated.append(column)
        elif numbers.marks and len(numbers.currencies) > 1:
            signs = " and ".join(sorted(numbers.currencies))
            decision.notes.append(f"`{column.name}` is STRING because it has amounts in both {signs}.")
        elif numbers.marks and (reason := why_no_number(column.name, numbers, is_money=_is_money(column))):
            decision.notes.append(f"`{column.name}` is STRING because {reason}.")
        elif numbers.marks and (not numbers.may_be_labels or _is_money(column)):
            numeric.append(column)
        elif odd := numbers.odd_one_out or evidence.dates.odd_one_out:
            decision.notes.append(
                f"`{column.name}` is STRING because of a few values such as {_shown(odd)}. If those mean no value, "
                "list them in `null_values` and change its type."
            )
    _decide_dates(decision, dated, ask, now)
    _decide_numbers(decision, numeric, ask, decimal, commas)
    _decide_nulls(decision, has_nulls)
    return decision


def _holds_dates(column: Choice, now: datetime) -> bool:
    dates, words = column.evidence.dates, words_of(column.name)
    readings = dates.readings(now)
    if not readings or not dates.only_digits:
        return bool(readings)
    if words & {"id", "by", "number", "phone"}:
        return False
    if readings == [("excel_serial",)]:
        return bool(words & _SOUNDS_LIKE_A_SERIAL) or column.name.endswith("datum")
    return bool(_SOUNDS_LIKE_A_DATE.search(column.name))


def _is_money(column: Choice) -> bool:
    numbers, words = column.evidence.numbers, words_of(column.name)
    if numbers.is_money or numbers.unit:
        return numbers.is_money
    if any(map(_NO_AMOUNT.fullmatch, words)):
        return False
    return any(map(_SOUNDS_LIKE_MONEY.fullmatch, words)) or bool(words & _MAY_BE_MONEY and numbers.has_fractions)


def _decide_dates(decision: SchemeDecision, columns: Sequence[Choice], ask: Ask, now: datetime) -> None:
    readings = {column.name: column.evidence.dates.readings(now) for column in columns}
    proven = {patterns[0]: name for name, patterns in readings.items() if len(patterns) == 1}
    for column in columns:
        chosen, dates = readings[column.name], column.evidence.dates
        witnesses = {
            patterns: name for patterns in chosen for other, name in proven.items() if _written_alike(patterns, other)
        }
        if len(chosen) > 1 and len(witnesses) == 1:
            ((patterns, witness),) = witnesses.items()
            chosen = [patterns]
            decision.notes.append(
                f"`{column.name}` is read {_ORDERS[order_of(patterns)]}, as the dates in `{witness}` must be."
            )
        elif len(chosen) > 1:
            chosen = _ask_order(decision, column, chosen, ask)
        if len(chosen) != 1:
            continue
        column.type, column.patterns = dates.type_under(chosen[0]), with_every_ordinal(chosen[0])
        if year := dates.future_year(chosen[0], now):
            decision.notes.append(
                f"`{column.name}` has two-digit years, and some dates land in the future, as late as {year}. If "
                f"{year - 100} is meant, as for a birth, have the file written with four-digit years."
            )


def _written_alike(first: Patterns, second: Patterns) -> bool:
    """Say whether two columns write the day the same way, whatever time follows it."""
    return bool(first and second) and re.split(" H| h|'T'", first[0])[0] == re.split(" H| h|'T'", second[0])[0]


def _ask_order(decision: SchemeDecision, column: Choice, readings: Sequence[Patterns], ask: Ask) -> list[Patterns]:
    dates = column.evidence.dates
    answers = {order_of(patterns): f"{_ORDERS[order_of(patterns)]} ({', '.join(patterns)})" for patterns in readings}
    question = Question(
        "--date-order",
        f"The sample cannot tell the day from the month in `{column.name}`: {_shown(dates.example)} may be "
        f"{' or '.join(answers.values())}.",
        tuple(answers.items()),
    )
    answer = ask(question)
    chosen = [patterns for patterns in readings if order_of(patterns) == answer]
    if len(chosen) != 1:
        decision.undecided.append(
            f"{question.doubt} It stays STRING. Make it {dates.type_under(readings[0])} and set its `date_format` to "
            f"the one that is meant, or remove the integration and run `init` with {question.option}."
        )
    return chosen


def _decide_numbers(
    decision: SchemeDecision, columns: Sequence[Choice], ask: Ask, decimal: str | None, commas: bool
) -> None:
    numbers = {column.name: column.evidence.numbers for column in columns}
    shown = {mark for evidence in numbers.values() if len(evidence.marks) == 1 for mark in evidence.marks}
    unread = [name for name, evidence in numbers.items() if not evidence.mark_with_no_setting(commas)]
    dollars = [name for name in unread if numbers[name].currencies & set("$£¥₹") and set(numbers[name].unsure) == {","}]
    if not decimal and len(shown) == 1 and (shown == {","} or unread or not commas):
        (decimal,) = shown
        if borrowers := [name for name in unread if len(numbers[name].marks) == 2]:
            decision.notes.append(f'"{decimal}" is the decimal mark in {_listed(borrowers)}, as in the other columns.')
    elif not decimal and dollars and not shown:
        decimal = "."
        decision.notes.append(f"The comma in {_listed(dollars)} parts thousands, as is usual with that currency.")
    elif not decimal and unread and not shown:
        decimal = _ask_mark(decision, unread, next(iter(numbers[unread[0]].unsure.values())), ask)
    if decimal:
        decision.settings["decimal"] = decimal
    for column in columns:
        evidence = numbers[column.name]
        mark = decimal or evidence.mark_with_no_setting(commas)
        if mark and (kind := evidence.type_under(mark, money=_is_money(column))):
            column.type, column.unit = kind, evidence.unit
        elif decimal or shown:
            decision.notes.append(f"`{column.name}` is STRING because its decimal mark is not that of the whole file.")


def _ask_mark(decision: SchemeDecision, names: Sequence[str], example: str, ask: Ask) -> str | None:
    question = Question(
        "--decimal",
        f"The sample cannot tell a decimal mark from a thousands mark in {_listed(names)}: {_shown(example)} has two "
        "readings.",
        ((".", "decimal point (1,234.5)"), (",", "decimal comma (1.234,5)")),
    )
    if not (decimal := ask(question)):
        decision.undecided.append(
            f'{question.doubt} It stays STRING. Make it NUMERIC and set `decimal` to "." or ",", or remove the '
            f"integration and run `init` with {question.option}."
        )
    return decimal


def _decide_nulls(decision: SchemeDecision, has_nulls: bool) -> None:
    """Choose `null_values`, which holds in every column and replaces the markers that typed columns know anyway."""
    texts = [column for column in decision.columns if column.type is ColumnType.STRING]
    typed = {marker for column in decision.columns if column not in texts for marker in column.evidence.markers}
    in_texts = {marker for column in texts for marker in column.evidence.markers}
    in_codes = {
        marker: column.name
        for column in texts
        for marker in column.evidence.markers
        if column.evidence.has_values and column.evidence.holds_codes and re.fullmatch("[A-Z]{2}", marker)
    }
    missing_texts = set() if has_nulls else in_texts & (_DATABASE_NULLS | (typed & {"NA"})) - in_codes.keys()
    missing_texts |= _ERRORS_FOR_NO_VALUE & {error for column in decision.columns for error in column.evidence.errors}
    if not missing_texts and typed <= set(NULL_MARKERS):
        return
    markers = sorted(typed | missing_texts)
    if clashing := [marker for marker in markers if marker in in_codes]:
        decision.undecided.append(
            f"{_all_shown(markers)} seem to mean no value, but {_shown(clashing[0])} may be a code in "
            f"`{in_codes[clashing[0]]}`. If it is not, list them in `null_values`."
        )
    else:
        decision.settings["null_values"] = markers
        decision.notes.append(f"Read as NULL in every column: {_all_shown(markers)}.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _all_shown(texts: Sequence[str]) -> str:
    return ", ".join(map(_shown, texts))


def _shown(text: str) -> str:
    return f'"{one_line(text[:_LONGEST_SHOWN])}"'
