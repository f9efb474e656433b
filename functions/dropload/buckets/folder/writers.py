"""Which files a process on this machine has open for writing.

Linux lists the open files of the same user's processes in /proc, and everyone's for root. Other systems, machines and
containers cannot be seen.
"""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress


def open_for_writing(base_names: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the base name and status of each of these files that is open for writing.

    The cost follows the number of the machine's open files, not the size of the bucket.
    """
    for process in filter(str.isdigit, _entries("/proc")):
        for descriptor in _entries(f"/proc/{process}/fd"):
            link = f"/proc/{process}/fd/{descriptor}"
            with suppress(OSError):  # It has been closed meanwhile.
                # The name is compared first, since asking after a file on a dead network mount would hang.
                base = os.readlink(link).rpartition("/")[2]  # noqa: PTH115
                if base in base_names and os.lstat(link).st_mode & stat.S_IWUSR:
                    yield base, os.stat(link)  # noqa: PTH116


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
