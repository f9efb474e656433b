"""Load jobs for staged files."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from google.cloud import bigquery

from dropload.buckets.port import Bucket, ObjectVersion, VersionNotFound
from dropload.core.errors import Outage
from dropload.core.plan import Table
from dropload.warehouses.bigquery.api import REQUEST_SECONDS, Api, Start
from dropload.warehouses.bigquery.tables import reference

_UPLOAD_SECONDS = 300.0  # for each piece of up to 100 MB


def load_config(schema: Iterable[bigquery.SchemaField], labels: dict[str, str]) -> bigquery.LoadJobConfig:
    parquet = bigquery.ParquetOptions()
    parquet.enable_list_inference = True
    return bigquery.LoadJobConfig(
        source_format="PARQUET",
        parquet_options=parquet,
        # Without a schema, the modes would come from the files and clash with REQUIRED columns.
        schema=[bigquery.SchemaField(column.name, column.field_type, column.mode) for column in schema],
        create_disposition="CREATE_NEVER",
        write_disposition="WRITE_APPEND",
        labels=labels,
    )


@contextmanager
def load_job(
    api: Api, bucket: Bucket, files: Sequence[ObjectVersion], into: Table, location: str, config: bigquery.LoadJobConfig
) -> Iterator[Start]:
    """Prepare one load job for all the files. If BigQuery cannot fetch them, they are uploaded."""
    uris = [bucket.locate(file.name) for file in files]
    options: dict[str, Any] = {"location": location, "project": api.project, "job_config": config}
    if all(_fetchable(uri) for uri in uris):
        options |= {"retry": None, "timeout": REQUEST_SECONDS}
        yield lambda job_id: api.client.load_table_from_uri(uris, reference(into), job_id, **options)
        return
    with TemporaryFile() as whole:
        try:
            _join(bucket, files, whole)
        except VersionNotFound as gone:
            raise Outage(f"The staged file {gone} is missing from the bucket.") from None
        except OSError as error:
            raise Outage(f"The staged files cannot be gathered for BigQuery: {error}") from error
        options |= {"rewind": True, "size": whole.tell(), "num_retries": 0, "timeout": _UPLOAD_SECONDS}
        yield lambda job_id: api.client.load_table_from_file(whole, reference(into), job_id=job_id, **options)


def _fetchable(uri: str) -> bool:
    """Return whether BigQuery can fetch the URI. It takes `*` for a wildcard and cannot read a name with `//`."""
    return uri.startswith("gs://") and "*" not in uri and uri.count("//") == 1


def _join(bucket: Bucket, files: Sequence[ObjectVersion], whole: IO[bytes]) -> None:
    if len(files) == 1:
        _fetch(bucket, files[0], whole)
        return
    import pyarrow.parquet as pq

    writer = None
    try:
        for file in files:
            with TemporaryFile() as part:
                _fetch(bucket, file, part)
                reader = pq.ParquetFile(part)
                writer = writer or pq.ParquetWriter(whole, reader.schema_arrow)
                for group in range(reader.num_row_groups):
                    writer.write_table(reader.read_row_group(group))
    except ValueError as error:
        raise Outage(f"The staged file {file.name} is damaged: {error}") from error
    finally:
        if writer:
            writer.close()


def _fetch(bucket: Bucket, file: ObjectVersion, to: IO[bytes]) -> None:
    with bucket.open(file) as source:
        shutil.copyfileobj(source, to, 1 << 20)
