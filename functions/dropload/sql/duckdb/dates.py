"""Dates, times and intervals. A `moment` is a TIMESTAMP, and a `clock` is the DATETIME that it is in some zone."""

from dropload.sql.constants import MICROSECONDS, OFFSET_TEXT, WEEK_STARTS, offset_minutes
from dropload.sql.datatypes import DATE, DATETIME, INTEGER, INTERVAL, TIME, TIMESTAMP
from dropload.sql.duckdb.errors import fail
from dropload.sql.duckdb.text import Sql, Template, let, string

UTC = string("UTC")
_DAYS, _MONTHS = {"DAY": 1, "WEEK": 7}, {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_MINUTE, _DAY = MICROSECONDS["MINUTE"], MICROSECONDS["DAY"]
_ZONE_NAME = (
    "(A(frica|merica|ntarctica|rctic|sia|tlantic|ustralia)|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US)/.+"
    r"|UTC|UCT|GMT[+-]?0?|[CEMW]ET|[EHM]ST|[CEMP]ST\d[CEMP]DT|GB(-Eire)?|NZ(-CHAT)?|PRC|RO[CK]|W-SU|Cuba|Egypt|Eire"
    "|Greenwich|Hongkong|Iceland|Iran|Israel|Jamaica|Japan|Kwajalein|Libya|Navajo|Poland|Portugal|Singapore|Turkey"
    "|Universal|Zulu"
)
_MOST_ELEMENTS = 10_000_000


def local(moment: str, zone: Sql = UTC) -> str:
    def at(offset: str) -> str:
        return f"make_timestamp(epoch_us({moment}){offset and f' + {offset}'})"

    return _in_zone(zone, at, f"timezone({zone}, {moment})")


def instant(clock: str, zone: Sql = UTC) -> str:
    """Turn a clock time in a zone into a TIMESTAMP.

    Of a time that the clocks repeat, GoogleSQL takes the earlier instant, while DuckDB would take the later.
    """

    def at(offset: str) -> str:
        return f"make_timestamptz(epoch_us({clock}){offset and f' - {offset}'})"

    earlier = f"(timezone({zone}, _clock - INTERVAL 3 HOUR) + INTERVAL 3 HOUR)"
    named = f"IF(timezone({zone}, {earlier}) = _clock, {earlier}, timezone({zone}, _clock))"
    return _in_zone(zone, at, let(named, _clock=clock))


def _in_zone(zone: Sql, at_offset: Template, by_name: str) -> str:
    """Choose `at_offset` or `by_name` by how the zone is written.

    DuckDB knows no zone such as '+05:30', and takes abbreviations that GoogleSQL does not.
    """
    if zone.constant is not None:
        minutes = offset_minutes(zone.constant)
        return by_name if minutes is None else at_offset(f"({minutes * _MINUTE})" if minutes else "")
    hours, past = "CAST(_zone['h'] AS BIGINT)", "CAST('0' || _zone['m'] || _zone['mm'] AS BIGINT)"
    size, bad = f"({hours} * 60 + {past})", fail("Bad time zone: ", zone)
    signed = f"IF({past} < 60 AND {size} <= 840, {size} * IF(_zone['s'] = '-', -1, 1) * {_MINUTE}, {bad})"
    offset = let(signed, _zone=f"regexp_extract({zone}, '^{OFFSET_TEXT}$', ['s', 'h', 'm', 'mm'])")
    is_name = f"regexp_full_match({zone}, '{_ZONE_NAME}')"
    is_offset = f"regexp_full_match({zone}, '{OFFSET_TEXT}')"
    return f"CASE WHEN {is_offset} THEN {at_offset(offset)} WHEN {is_name} THEN {by_name} ELSE {bad} END"


def in_range(value: str) -> str:
    """Wrap a date or time so that it fails outside the years 1 to 9999, which DuckDB would allow."""
    outside = "epoch_us(_dated) NOT BETWEEN -62135596800000000 AND 253402300799999999"
    return let(f"IF({outside}, {fail('A date or time is outside the years 1 to 9999.')}, _dated)", _dated=value)


def within_limits(interval: str) -> str:
    months, days, clock = parts_of("_span")
    too_long = f"abs({months}) > 120000 OR abs({days}) > 3660000 OR abs({clock}) > {3_660_000 * _DAY}"
    return let(f"IF({too_long}, {fail('An INTERVAL is longer than 10,000 years.')}, _span)", _span=interval)


def converted(value: Sql, to: str, zone: Sql = UTC) -> str:
    """Convert a value from one of DATE, DATETIME, TIME and TIMESTAMP to another."""
    if value.type == to:
        return value
    clock = _clock(value, zone)
    if to in (DATE, TIME):
        return f"CAST({clock} AS {to})"
    result = instant(clock, zone) if to == TIMESTAMP else clock
    return result if zone is UTC else in_range(result)


def add(value: Sql, count: str, unit: str) -> str:
    if value.type == TIME:
        return f"({value} + to_microseconds({count} % {_DAY // MICROSECONDS[unit]} * {MICROSECONDS[unit]}))"
    if value.type == TIMESTAMP:
        return in_range(f"make_timestamptz(epoch_us({value}) + {count} * {MICROSECONDS[unit]})")
    if value.type == DATE and unit in _DAYS:
        return in_range(f"({value} + CAST({count} * {_DAYS[unit]} AS INTEGER))")
    later = f"({value} + {_interval(count, unit)})"
    return in_range(f"CAST({later} AS DATE)" if value.type == DATE else later)


def plus(left: Sql, right: Sql) -> str:
    if left.type in (INTEGER, INTERVAL) and right.type != INTERVAL:
        left, right = right, left
    if left.type == DATE:
        return add(left, right, "DAY")
    if left.type == TIMESTAMP:
        no_months = fail("A TIMESTAMP cannot move by months or years. Use a DATETIME.")
        length = f"IF(year({right}) != 0 OR month({right}) != 0, {no_months}, epoch_us({right}))"
        return add(left, length, "MICROSECOND")
    return f"({left} + {right})" if left.type == INTERVAL else in_range(f"({left} + {right})")


def minus(left: Sql, right: Sql) -> str:
    if right.type in (INTEGER, INTERVAL):
        return plus(left, Sql(f"(-{right})", right.type))
    if left.type == DATE:
        return f"to_days(CAST({left} - {right} AS INTEGER))"
    return f"({left} - {right})" if left.type == DATETIME else f"to_microseconds(epoch_us({left}) - epoch_us({right}))"


def parts_of(interval: str) -> tuple[str, str, str]:
    """Return the SQL of an interval's months, days and microseconds."""
    clock = f"((hour({interval}) * 60 + minute({interval})) * {_MINUTE} + microsecond({interval}))"
    return f"(year({interval}) * 12 + month({interval}))", f"day({interval})", clock


def from_parts(months: str, days: str, microseconds: str) -> str:
    return (
        f"({_interval(months, 'MONTH')} + {_interval(days, 'DAY')} + to_microseconds(CAST({microseconds} AS BIGINT)))"
    )


def divided(interval: str, by: str) -> str:
    """Divide an interval. What is left of the months goes to the days, and what is left of those to the time."""
    months, days, clock = parts_of(interval)
    days = f"({days} + {months} % {by} * 30)"
    return from_parts(f"({months} // {by})", f"({days} // {by})", f"({clock} + {days} % {by} * {_DAY}) // {by}")


def _justified(*, months_too: bool) -> Template:
    def justified(interval: str) -> str:
        months, days, clock = parts_of(interval)
        total = f"(({days}{f' + {months} * 30' if months_too else ''}) * {_DAY} + {clock})"
        if months_too:
            return from_parts(f"({total} // {30 * _DAY})", f"({total} // {_DAY} % 30)", f"{total} % {_DAY}")
        return from_parts(months, f"({total} // {_DAY})", f"{total} % {_DAY}")

    return justified


def _bucket(value: Sql, count: str, unit: str, origin: str = "DATE '1950-01-01'") -> str:
    width = f"({count} * {MICROSECONDS.get(unit, 7 * _DAY)})"
    checked = (
        f"IF({count} <= 0 AND {value} IS NOT NULL AND {origin} IS NOT NULL, {fail('A bucket needs a width.')}, {width})"
    )
    past = f"((epoch_us({value}) - epoch_us({origin})) % {checked} + {width}) % {width}"
    return converted(Sql(in_range(f"make_timestamp(epoch_us({value}) - {past})"), DATETIME), str(value.type))


def extract(part: str, value: Sql, zone: Sql = UTC) -> str:
    if part in (DATE, TIME, DATETIME):
        return converted(value, part, zone)
    clock = local(value, zone) if value.type == TIMESTAMP else value
    if part in WEEK_STARTS and part != "ISOWEEK":
        return f"((dayofyear({clock}) + 6 - {_days_into_week(clock, part)}) // 7)"
    special = {
        "DAYOFWEEK": "(dayofweek({}) + 1)",
        "ISOWEEK": "week({})",
        "MILLISECOND": "(millisecond({}) % 1000)",
        "MICROSECOND": "(microsecond({}) % 1000000)",
    }
    return special.get(part, part.lower() + "({})").format(clock)


def floored(moment: str, unit: int) -> str:
    """Count the whole units since 1970, rounding down."""
    return f"((epoch_us({moment}) - (epoch_us({moment}) % {unit} + {unit}) % {unit}) // {unit})"


def _clock(value: Sql, zone: Sql = UTC) -> str:
    return local(value, zone) if value.type == TIMESTAMP else f"CAST({value} AS TIMESTAMP)"


def _interval(count: str, unit: str) -> str:
    if unit in _MONTHS:
        return f"to_months(CAST({count} * {_MONTHS[unit]} AS INTEGER))"
    if unit in _DAYS:
        return f"to_days(CAST({count} * {_DAYS[unit]} AS INTEGER))"
    return f"to_microseconds({count} * {MICROSECONDS[unit]})"


def _days_into_week(clock: str, part: str) -> str:
    return f"((dayofweek({clock}) + {7 - WEEK_STARTS[part]}) % 7)"


def _first_day(day: str, part: str) -> str:
    if part in WEEK_STARTS:
        return f"({day} - CAST({_days_into_week(day, part)} AS INTEGER))"
    return f"CAST(date_trunc('{part}', {day}) AS DATE)"


def _truncate(value: Sql, part: str, zone: Sql = UTC) -> str:
    if value.type == TIME:
        return f"({value} - to_microseconds(epoch_us({value}) % {MICROSECONDS[part]}))"
    clock = _clock(value, zone)
    if part in MICROSECONDS and part != "DAY":
        past = f"epoch_us({clock}) - {floored(clock, MICROSECONDS[part])} * {MICROSECONDS[part]}"
        return f"make_timestamp{'tz' if value.type == TIMESTAMP else ''}(epoch_us({value}) - ({past}))"
    day = _first_day(value if value.type == DATE else f"CAST({clock} AS DATE)", part)
    return converted(Sql(in_range(day) if part in WEEK_STARTS else day, DATE), str(value.type), zone)


def _difference(end: Sql, start: Sql, part: str) -> str:
    """Count the whole units between two TIMESTAMPs, or the boundaries crossed between values of other types."""
    if end.type == TIMESTAMP:
        return f"((epoch_us({end}) - epoch_us({start})) // {MICROSECONDS[part]})"
    if part in MICROSECONDS and end.type != DATE:
        return f"({floored(end, MICROSECONDS[part])} - {floored(start, MICROSECONDS[part])})"
    last, first = (f"CAST({moment} AS DATE)" for moment in (end, start))
    if part in WEEK_STARTS:
        return f"(({_first_day(last, part)} - {_first_day(first, part)}) // 7)"
    return f"date_diff('{part}', {first}, {last})"


def _last_day(value: str, part: str = "MONTH") -> str:
    first = _first_day(f"CAST({value} AS DATE)", part)
    if part == "ISOYEAR":
        return in_range(f"({_first_day(f'({first} + 371)', part)} - 1)")
    return in_range(f"(CAST({first} + {_interval('1', part if part in _MONTHS else 'WEEK')} AS DATE) - 1)")


def _date(first: Sql, *rest: Sql) -> str:
    return (
        in_range(f"make_date({first}, {', '.join(rest)})") if first.type == INTEGER else converted(first, DATE, *rest)
    )


def _time(first: Sql, *rest: Sql) -> str:
    if first.type != INTEGER:
        return converted(first, TIME, *rest)
    minute, second = rest
    is_valid = f"{first} BETWEEN 0 AND 23 AND {minute} BETWEEN 0 AND 59 AND {second} BETWEEN 0 AND 59"
    checked = f"IF({is_valid} OR {first} + {minute} + {second} IS NULL, {first}, {fail('There is no such time.')})"
    return f"make_time({checked}, {minute}, {second})"


def datetime_of(first: Sql, *rest: Sql) -> str:
    if first.type == INTEGER:
        return f"({_date(first, *rest[:2])} + {_time(*rest[2:])})"
    return f"({first} + {rest[0]})" if first.type == DATE and rest else converted(first, DATETIME, *rest)


def series(first: str, distance: str, step: str, element: str) -> str:
    """Write the list whose `element` is given by each `_n` from 0, for as many steps as fit in the distance."""
    steps = f"IF(sign({distance}) = -sign({step}), -1, {distance} // {step})"
    checked = (
        f"CASE WHEN {first} IS NULL OR {distance} IS NULL THEN NULL WHEN {step} = 0 THEN {fail('A step cannot be 0.')} "
        f"WHEN {steps} >= {_MOST_ELEMENTS} THEN {fail('A generated list is too long.')} ELSE {steps} END"
    )
    return f"list_transform(generate_series(0, CAST({checked} AS BIGINT)), lambda _n: {element})"


def _dates(first: Sql, last: Sql, count: str = "1", unit: str = "DAY") -> str:
    if unit in _DAYS:
        step = f"({count} * {_DAYS[unit]})"
        return series(first, f"({last} - {first})", step, f"{first} + CAST(_n * {step} AS INTEGER)")
    # Each month follows from the one before, so the 31st stays the 28th once it has passed a February.
    checked = f"IF({count} = 0 AND {first} - {last} IS NOT NULL, {fail('A step cannot be 0.')}, {count})"
    return f"CAST(generate_series({_clock(first)}, {_clock(last)}, {_interval(checked, unit)}) AS DATE[])"


def _timestamps(first: Sql, last: Sql, count: str, unit: str) -> str:
    start, step = f"epoch_us({first})", f"({count} * {MICROSECONDS[unit]})"
    return series(first, f"(epoch_us({last}) - {start})", step, f"make_timestamptz({start} + _n * {step})")


def _made_interval(*counts: str) -> str:
    return f"({' + '.join(map(_interval, counts, ('YEAR', 'MONTH', 'DAY', 'HOUR', 'MINUTE', 'SECOND')))})"


def _now(kind: str) -> Template:
    return lambda zone=UTC: converted(Sql("now()", TIMESTAMP), kind, zone)


def _from_epoch(unit: int) -> Template:
    return lambda count: in_range(f"make_timestamptz({count} * {unit})")


_KINDS = (DATE, DATETIME, TIME, TIMESTAMP)
TEMPLATES: dict[str, Template] = {
    **{f"CURRENT_{kind}": _now(kind) for kind in _KINDS},
    **{f"{kind}_ADD": add for kind in _KINDS},
    **{f"{kind}_SUB": lambda value, count, unit: add(value, f"(-{count})", unit) for kind in _KINDS},
    **{f"{kind}_DIFF": _difference for kind in _KINDS},
    **{f"{kind}_TRUNC": _truncate for kind in _KINDS},
    **{f"{kind}_BUCKET": _bucket for kind in (DATE, DATETIME, TIMESTAMP)},
    "JUSTIFY_HOURS": _justified(months_too=False),
    "JUSTIFY_INTERVAL": _justified(months_too=True),
    "DATE": _date,
    "TIME": _time,
    "EXTRACT": extract,
    "LAST_DAY": _last_day,
    "INTERVAL": _interval,
    "MAKE_INTERVAL": _made_interval,
    "GENERATE_DATE_ARRAY": _dates,
    "GENERATE_TIMESTAMP_ARRAY": _timestamps,
    "UNIX_DATE": "({} - DATE '1970-01-01')".format,
    "DATE_FROM_UNIX_DATE": lambda days: add(Sql("DATE '1970-01-01'", DATE), days, "DAY"),
    "UNIX_SECONDS": lambda moment: floored(moment, 10**6),
    "UNIX_MILLIS": lambda moment: floored(moment, 10**3),
    "UNIX_MICROS": "epoch_us({})".format,
    "TIMESTAMP_SECONDS": _from_epoch(10**6),
    "TIMESTAMP_MILLIS": _from_epoch(10**3),
    "TIMESTAMP_MICROS": _from_epoch(1),
}
