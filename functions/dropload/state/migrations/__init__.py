"""Everything that dropload knows about the state formats of earlier releases.

`bucket.py` shows old state as today's to all other code, `steps.py` runs the numbered migrations and stores their
result, and each `to_N_*.py` is one migration. To add a format, raise `documents.FORMAT` and add a step.
"""

from dropload.state.migrations.bucket import MigratingBucket, migrate_tables, without_migrating

__all__ = ["MigratingBucket", "migrate_tables", "without_migrating"]
