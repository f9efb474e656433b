"""The names of dropped files, without what packing adds to them."""

import re
from unicodedata import normalize

from dropload.core.scheme import PACKINGS

_PACKING_EXTENSIONS = re.compile(f"({'|'.join(map(re.escape, PACKINGS))})+$", re.IGNORECASE)


def unpacked_name(name: str) -> str:
    """Return the name less its packing extensions: `x.csv` for `x.csv.gz.pgp`."""
    return _PACKING_EXTENSIONS.sub("", name)


def path_of(name: str) -> str:
    """Return the text by which two uploads are known to be versions of one file."""
    return normalize("NFC", unpacked_name(name))
