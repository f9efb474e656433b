"""The `file_name` for a feed, from the names of its files: a day in braces, and a glob for what else changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from dropload.columns.dates.pattern import MONTHS
from dropload.config.file_days import name_for_day
from dropload.config.matching import day_time_in, matches
from dropload.config.model import Integration
from dropload.core.names import unpacked_name
from dropload.inference.names import file_patterns

PARTITION = re.compile(r"(?:^|(?<=/))([A-Za-z_]\w*)=([^/]*)(?=/)")

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_SHORT_MONTH = f"(?:{'|'.join(month[:3] for month in MONTHS)})"
_LONG_MONTH = f"(?:{'|'.join(MONTHS)})"
_TIME = r"(?P<gap>[-_T ]?)(?:[01]\d|2[0-3])(?P<mark>[-_.:]?)[0-5]\d(?P<seconds>(?P=mark)[0-5]\d)?"
# Each way to write a day, with ~ for the separator. Those in one tuple are rivals, of which the names must leave one.
_DAYS = (("yyyy~MM~dd",), ("dd~MM~yyyy", "MM~dd~yyyy"), ("dd~MMM~yyyy",), ("MMM~dd~yyyy",), ("d~M~yyyy", "M~d~yyyy"))
_MONTHS = (("yyyy~MM",), ("MMM~yyyy",), ("MMMM~yyyy",))
_FIELDS = {
    "yyyy": _YEAR, "MMMM": _LONG_MONTH, "MMM": _SHORT_MONTH, "MM": _MONTH, "dd": _DAY, "M": r"\d\d?", "d": r"\d\d?",
}  # fmt: skip
_SEPARATORS = ("", "-", "_", ".", "/", " ")
_HOLE = "\ue000"  # This stands for the day while the rest of a name is made into a glob.


def pattern_for(names: Sequence[str], others: Iterable[Integration], now: datetime) -> str | None:
    """Return a pattern for these files and their successors that takes no files from another integration."""
    taken_globs = [name_for_day(other, now.date()) for other in others if other.file_name]
    names = list(dict.fromkeys(map(unpacked_name, names)))
    candidates = [*filter(None, [dated_pattern(names, now)]), *_globs(names)]
    fitting = [pattern for pattern in candidates if all(matches(pattern, name) for name in names)]
    free = (pattern for pattern in fitting if not any(_overlap(pattern, glob, names[0]) for glob in taken_globs))
    return next(free, fitting[-1] if fitting else None)


def dated_pattern(names: Sequence[str], now: datetime) -> str | None:
    """Return a pattern with braces, if every name holds a day that can be read in only one way."""
    names = list(dict.fromkeys(map(unpacked_name, names)))
    if PARTITION.search(names[0]):
        return None
    # A single 2024-01 is as likely to be a code.
    for rivals in (*_DAYS, *(_MONTHS if len(names) > 1 else ())):
        for separator in _SEPARATORS:
            if separator or "~d~" not in f"~{rivals[0]}":
                found = [_with_day(names, form.replace("~", separator), now) for form in rivals]
                if patterns := [pattern for pattern in found if pattern]:
                    return patterns[0] if len(patterns) == 1 else None
    return None


def _with_day(names: Sequence[str], form: str, now: datetime) -> str | None:
    expression = re.sub("y+|M+|d+|.", lambda field: _FIELDS.get(field[0], re.escape(field[0])), form)
    time = f"(?P<time>{_TIME})?" if form.startswith("y") and form.endswith("d") else ""
    day = re.compile(rf"(?<!\d){expression}{time}(?!\d)", re.IGNORECASE)
    rests, forms = [], set()
    for name in names:
        if not (found := [*day.finditer(name)]):
            return None
        rests.append(name[: found[-1].start()] + _HOLE + name[found[-1].end() :])
        forms.add(form + _time_form(found[-1]))
    if len(forms) > 1:  # What looked like a time in some names is another number.
        day = re.compile(rf"(?<!\d){expression}(?!\d)", re.IGNORECASE)
        rests, forms = [day.sub(_HOLE, name, count=1) for name in names], {form}
    braces = "/".join(f"{{{step}}}" for step in forms.pop().split("/"))
    for glob in _globs(rests, is_varied=len(names) > 1):
        pattern = glob.replace(_HOLE, braces)
        times = (day_time_in(pattern, name) for name in names)
        if _HOLE in glob and all(time and time.year <= now.year + 1 for time in times):
            return pattern
    return None


def _time_form(found: re.Match[str]) -> str:
    if not found.groupdict().get("time"):
        return ""
    gap = "'T'" if found["gap"].upper() == "T" else found["gap"]
    return f"{gap}HH{found['mark']}mm" + (f"{found['mark']}ss" if found["seconds"] else "")


def _globs(names: Sequence[str], *, is_varied: bool = False) -> Iterator[str]:
    """Yield globs that may take all the names, the best first. `is_varied` says that the names had different days."""
    names = list(dict.fromkeys(names))
    if PARTITION.search(names[0]):
        folder, _, base = PARTITION.sub(r"\1=*", names[0]).rpartition("/")
        if base.startswith("part-"):
            yield f"{folder}/part-*.{base.rpartition('.')[2]}"
        yield from (f"{folder}/{glob}" for glob in _globs([name.rpartition("/")[2] for name in names]))
        return
    globs = file_patterns(names[0])
    yield from globs[-1:] if is_varied and len(names) == 1 else globs
    if len(names) > 1:
        sides = zip(*(name.partition(_HOLE)[::2] for name in names), strict=True)
        left, right = map(_common, sides)
        yield left + _HOLE + right if _HOLE in names[0] else left


def _common(texts: Sequence[str]) -> str:
    """Return the start and the end that the texts share, around a star."""
    if len(set(texts)) == 1:
        return re.sub(r"[][*]", "?", texts[0])
    start = _shared_start(texts).rstrip("0123456789")
    end = _shared_start([text[len(start) :][::-1] for text in texts])[::-1].lstrip("0123456789")
    return "*".join(re.sub(r"[][*]", "?", text) for text in (start, end))


def _shared_start(texts: Sequence[str]) -> str:
    alike = takewhile(lambda characters: len(set(characters)) == 1, zip(*texts, strict=False))
    return "".join(characters[0] for characters in alike)


def _overlap(new_glob: str, taken_glob: str, sample: str) -> bool:
    """Say whether a name that is made to fit one pattern fits both."""
    start, _, end = _without_choices(new_glob).partition("*")
    end = end.replace("*", "")
    plain = _without_choices(taken_glob.replace("**/", ""))
    names = (
        plain.replace("*", ""),
        plain.replace("*", start, 1).replace("*", ""),
        plain.replace("*", end),
        start + end,
    )
    return matches(taken_glob, sample) or any(matches(new_glob, name) and matches(taken_glob, name) for name in names)


def _without_choices(glob: str) -> str:
    return re.sub(r"\[!?(.)[^]]*]|\?", lambda found: found[1] or "1", glob)
