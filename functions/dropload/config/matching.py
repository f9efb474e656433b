"""Which integration a file's name belongs to, and the day that the name holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from difflib import SequenceMatcher
from functools import cache
from unicodedata import normalize

from dropload.config.file_days import TIME_LETTERS, date_fields, day_time_from, expression_for, split_pattern
from dropload.config.model import Integration
from dropload.core.scheme import PACKINGS

DELTA_LOG = "_delta_log/"
_TEMPORARY = re.compile(
    r"(^|/)(\.|~\$)|\.(gstmp|tmp|part|partial|filepart|crdownload)$"
    r"|(^|/)(_temporary|_delta_log|(gsutil|gcloud)/tmp/parallel_composite_uploads)/",
    re.IGNORECASE,
)
_GLOB_PIECE = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w-]+\]|\[[{}]\]|.", re.DOTALL)
_ANY_FIELD = "\0"  # It stands in a glob for a field of the date, where the field's value does not matter.
# The wildcards take as little as they can, so that the first date in a name is its day.
_WILDCARDS = {"**/": "(?:.*?/)??", "**": ".*?", "*": "[^/]*?", "?": "[^/]", _ANY_FIELD: "[^/]+"}
# Between two wildcards, a date must not be found in the middle of some longer number.
_FLOATING_DATE = re.compile(rf"\*{_ANY_FIELD}+\*")
_UNDECODED = re.compile("[\ud800-\udfff]")
# Regular expressions take these for ASCII letters when they ignore case, and `lower` does not.
_AS_ASCII = str.maketrans("\u017f\u0131\u0130", "sii")
_COMPARED = 5  # patterns that a name is compared with in full, to find the nearest
_LEAST_SHARED = 0.6  # of the fixed text of a pattern, for it to be named as the nearest
_COMMON = 32  # a trigram in more patterns than this says little about which was meant


def is_temporary(name: str) -> bool:
    return bool(_TEMPORARY.search(name))


def delta_logs_above(name: str) -> list[str]:
    """Return the folders in which the log would lie if this file belonged to a Delta table."""
    folders = name.split("/")[:-1]
    return ["/".join([*folders[:depth], DELTA_LOG]) for depth in range(len(folders) + 1)]


def matches(pattern: str, name: str) -> bool:
    if date_fields(pattern):
        return day_time_in(pattern, name) is not None
    return _match(pattern, name) is not None


def day_time_in(pattern: str, name: str) -> datetime | None:
    """Return the date and time that the pattern's braces match in the name, in no time zone."""
    fields = date_fields(pattern)
    match = _match(pattern, name) if fields else None
    return day_time_from(fields, match.groups()) if match else None


def day_time_of(integration: Integration, *names: str) -> datetime | None:
    """Return the latest date and time in the names of a drop's parts, or None if they hold none."""
    return max(filter(None, (day_time_in(integration.file_name or "", name) for name in names)), default=None)


def day_of(integration: Integration, name: str) -> date | None:
    day_time = day_time_of(integration, name)
    return day_time.date() if day_time else None


def without_time(integration: Integration, name: str) -> str:
    """Return the name less the time in its braces, so that the versions of one day's file have one name."""
    pattern = integration.file_name or ""
    match = _match(pattern, name)
    if not match:
        return name
    name = match.string
    for group, field in reversed(list(enumerate(date_fields(pattern), 1))):
        if field.letter in TIME_LETTERS:
            name = name[: match.start(group)] + name[match.end(group) :]
    return name


def _match(pattern: str, name: str) -> re.Match[str] | None:
    if _UNDECODED.search(name):
        return None  # Such a name cannot be journalled, so `status` lists it as unmatched.
    name = normalize("NFC", name)  # macOS decomposes accents.
    glob = _compiled(pattern)
    while not (match := glob.fullmatch(name)):
        name, dot, extension = name.rpartition(".")
        if dot + extension.lower() not in PACKINGS:
            return None
    return match


def reaches(pattern: str, folder: str) -> bool:
    """Say whether the pattern could match a file somewhere below the folder, whose name ends in `/`."""
    steps = _as_glob(pattern).split("/")
    for depth, name in enumerate(normalize("NFC", folder).split("/")[:-1]):
        if "**" in steps[depth]:
            return bool(_compiled(steps[depth].partition("**")[0] + "*").fullmatch(name))
        if depth == len(steps) - 1 or not _compiled(steps[depth]).fullmatch(name):
            return False
    return True


def takers(integrations: Iterable[Integration], name: str) -> list[Integration]:
    base = name.rpartition("/")[2]
    return [
        integration
        for integration in integrations
        if integration.file_name and matches(integration.file_name, name) and not is_marker_of(integration, base)
    ]


def is_marker_of(integration: Integration, base_name: str) -> bool:
    return integration.wait_for is not None and integration.wait_for.lower() == base_name.lower()


def nearest(integrations: Iterable[Integration], name: str) -> Integration | None:
    """Return the integration whose pattern the name was probably meant for, or None if it resembles none."""

    def likeness(integration: Integration) -> float:
        return SequenceMatcher(None, (integration.file_name or "").lower(), name.lower()).ratio()

    similar = (taker for taker in integrations if taker.file_name and _resembles(taker.file_name, name))
    return max(similar, key=likeness, default=None)


def _resembles(pattern: str, name: str) -> bool:
    """Say whether the name holds most of the pattern's fixed text. The extension counts only if there is no other."""
    pieces = _GLOB_PIECE.findall(_as_glob(pattern).lower())
    fixed = "".join(piece for piece in pieces if len(piece) == 1 and piece not in _WILDCARDS)
    stem, _, extension = fixed.rpartition(".") if "." in fixed else (fixed, "", "")
    if not any(map(str.isalnum, stem)):
        return SequenceMatcher(None, extension, name.lower().rpartition(".")[2]).ratio() >= _LEAST_SHARED
    # A file in the wrong folder still has the last step of the pattern.
    for wanted in filter(None, (stem, stem.rpartition("/")[2])):
        blocks = SequenceMatcher(None, wanted, name.lower()).get_matching_blocks()
        # Single letters turn up in any name, so they count only at its start.
        shared = sum(block.size for block in blocks if block.size > 1 or block.a == block.b == 0)
        if shared >= _LEAST_SHARED * len(wanted):
            return True
    return False


class PatternIndex:
    """An index that speeds up `takers` and `nearest`: a name meets only the patterns that share some text with it."""

    def __init__(self, integrations: Iterable[Integration]) -> None:
        self._integrations = [integration for integration in integrations if integration.file_name]
        trigrams = [_literal_trigrams(integration.file_name or "") for integration in self._integrations]
        self._having: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(trigrams):
            for trigram in own:
                self._having[trigram].append(place)
        # A name that a pattern matches holds all its trigrams, so the rarest is enough to find it by.
        self._by_rarest: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(trigrams):
            self._by_rarest[min(own, key=lambda trigram: len(self._having[trigram]), default="")].append(place)

    def takers(self, name: str) -> list[Integration]:
        places = (place for trigram in ("", *_trigrams(name)) for place in self._by_rarest.get(trigram, ()))
        return takers((self._integrations[place] for place in sorted(places)), name)

    def nearest(self, name: str) -> Integration | None:
        if len(self._integrations) <= _COMPARED:
            return nearest(self._integrations, name)
        shared = sorted(filter(None, map(self._having.get, _trigrams(name))), key=len)
        votes = Counter(place for places in shared if len(places) <= _COMMON for place in places)
        likely = [place for place, _ in votes.most_common(_COMPARED)] or (shared[0][:_COMPARED] if shared else [0])
        return nearest((self._integrations[place] for place in sorted(likely)), name)


def _trigrams(text: str) -> list[str]:
    folded = normalize("NFC", text).translate(_AS_ASCII).lower()
    return list(dict.fromkeys(folded[start : start + 3] for start in range(len(folded) - 2)))


def _literal_trigrams(pattern: str) -> list[str]:
    pieces = _GLOB_PIECE.findall(normalize("NFC", _as_glob(pattern)))
    literal = "".join("\0" if len(piece) > 1 or piece in _WILDCARDS else piece for piece in pieces)
    return [trigram for trigram in _trigrams(literal) if trigram.isascii() and "\0" not in trigram]


def _as_glob(pattern: str) -> str:
    return "".join(token if isinstance(token, str) else _ANY_FIELD for token in split_pattern(pattern))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = normalize("NFC", pattern)
    fields = iter(date_fields(pattern))
    glob = _as_glob(pattern)
    pieces = []
    for piece in _GLOB_PIECE.finditer(glob):
        field = next(fields, None) if piece[0] == _ANY_FIELD else None
        if field and _FLOATING_DATE.match(glob, max(piece.start() - 1, 0)):
            pieces.append("(?<![0-9])")
        pieces.append(expression_for(field) if field else _translated(piece[0]))
    as_written = "" if date_fields(pattern) else f"{re.escape(pattern)}|"
    return re.compile(as_written + "".join(pieces), re.IGNORECASE | re.DOTALL)


def _translated(piece: str) -> str:
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    if len(piece) > 1:
        choice = piece.replace("[!", "[^/")
        try:
            re.compile(choice)
        except re.error:
            return re.escape(piece)
        return choice
    return re.escape(piece)
