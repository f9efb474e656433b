"""The names of dropped files, without what packing adds to them."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from unicodedata import normalize

from dropload.core.scheme import PACKINGS

_PACKING_EXTENSIONS = re.compile(f"({'|'.join(map(re.escape, PACKINGS))})+$", re.IGNORECASE)


def unpacked_name(name: str) -> str:
    """Return the name less its packing extensions: `x.csv` for `x.csv.gz.pgp`."""
    return _PACKING_EXTENSIONS.sub("", name)


def upload_day_in(archived: str, zone: tzinfo) -> datetime | None:
    """Return the start of the day on which a file was uploaded, which its name in the archive begins with."""
    if found := re.match(r"([0-9]{8})_", archived.rpartition("/")[2]):
        with suppress(ValueError):
            return datetime.fromisoformat(found[1]).replace(tzinfo=zone)
    return None


def path_of(name: str) -> str:
    """Return the text by which two uploads are known to be versions of one file."""
    return normalize("NFC", unpacked_name(name))
