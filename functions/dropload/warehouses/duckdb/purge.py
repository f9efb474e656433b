"""Rewriting a DuckDB file so that its bytes hold no deleted value.

DuckDB only marks rows as deleted and blocks as free, and neither VACUUM nor CHECKPOINT overwrites them.
So everything that is live is copied to a new file, which then takes the old one's name.
"""

import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from dropload.core.disk import sync_folder
from dropload.warehouses.duckdb.file import CATALOG, Connection, in_limited_memory, literal

_COPY = "_dropload_copy"


def rewrite_file(db: Connection, path: Path) -> None:
    """Replace the attached file by a copy of its live contents. A kill at any point leaves one or the other whole."""
    original = path.resolve()  # A symbolic link must go on pointing at the warehouse.
    copy = Path(f"{original}.purged")
    # This empties the write-ahead log, which holds old values and must never be replayed onto the copy.
    db.execute(f"CHECKPOINT {CATALOG}")
    try:
        in_limited_memory(db, partial(_write_copy, db, original, copy))
        # Both files are still attached, so DuckDB's locks keep other programs out until the change is complete.
        copy.replace(original)
    finally:
        _remove(copy)
    sync_folder(original.parent)
    db.execute(f"USE memory; DETACH {CATALOG}; DETACH {_COPY}")


def _write_copy(db: Connection, original: Path, copy: Path) -> None:
    db.execute(f"DETACH DATABASE IF EXISTS {_COPY}")
    _remove(copy)
    db.execute(f"ATTACH {literal(str(copy))} AS {_COPY} (TYPE duckdb, {_storage_options(db)})")
    shutil.copymode(original, copy)
    _copy_owner(original, copy)
    db.execute(f"COPY FROM DATABASE {CATALOG} TO {_COPY}; CHECKPOINT {_COPY}")


def _storage_options(db: Connection) -> str:
    """Return the options that keep the file's format, so that the programs which read it still can."""
    [(version, block_size)] = db.execute(
        "SELECT rtrim(tags['storage_version'], '+'), block_size "
        f"FROM duckdb_databases() JOIN pragma_database_size() USING (database_name) WHERE database_name = '{CATALOG}'"
    ).fetchall()
    return f"STORAGE_VERSION {literal(version)}, BLOCK_SIZE {block_size}"


def _copy_owner(original: Path, copy: Path) -> None:
    """Give the copy the original's group and owner, as far as this account may."""
    if hasattr(os, "chown"):
        status = original.stat()
        with suppress(PermissionError):
            os.chown(copy, -1, status.st_gid)
            os.chown(copy, status.st_uid, -1)


def _remove(copy: Path) -> None:
    copy.unlink(missing_ok=True)
    Path(f"{copy}.wal").unlink(missing_ok=True)
