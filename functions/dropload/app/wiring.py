"""The one place that turns a config into adapters. Each is imported only when the config names it."""

import os
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from posixpath import normpath
from typing import Any

from msgspec import Struct

from dropload.alerts.port import Alerter, Mailer
from dropload.app.features import check_config, plan_for
from dropload.buckets.port import STATE, Bucket
from dropload.config.load import LocalFolder, parse_config, read_document
from dropload.config.model import Config, ConfigFolder
from dropload.core.clock import Clock, real_clock
from dropload.core.errors import ConfigError, Outage, at_setting, needs_extra
from dropload.core.problems import Problem
from dropload.core.secrets import secret
from dropload.pipeline.context import Context, Deployment
from dropload.pipeline.table_work import TableWork
from dropload.state.batches import Batch
from dropload.state.migrations import MigratingBucket
from dropload.state.table_lease import TableLease
from dropload.warehouses.port import Warehouse


def deploy(config_path: str, clock: Clock = real_clock) -> Deployment:
    return deployment_for(load_config(config_path), clock)


def deploy_without_mail(config_path: str, clock: Clock = real_clock) -> Deployment:
    """Deploy for a command that sends no mail, so that it does not need the mail server's password."""
    return deployment_for(without_mail(load_config(config_path)), clock)


def without_mail(config: Config) -> Config:
    return replace(config, mail=None)


def load_config(config_path: str) -> Config:
    """Read and check a config at a path or a gs:// URL."""
    return checked_config(*read_config(config_path))


def read_config(config_path: str) -> tuple[Any, ConfigFolder]:
    """Return a config's JSON as it is written, and the folder that it lies in."""
    folder: ConfigFolder
    if config_path.startswith("gs://"):
        root, _, path = config_path.removeprefix("gs://").partition("/")
        prefix, _, name = path.rpartition("/")
        folder = _BucketFolder(open_bucket(f"gs://{root}"), prefix)
    elif Path(config_path).exists():
        folder, name = LocalFolder(Path(config_path).absolute().parent), Path(config_path).name
    else:
        raise ConfigError(f"There is no {config_path}. Name a config with -c, or make one with `dropload init FILE`.")
    return read_document(folder, name), folder


def checked_config(written: Any, folder: ConfigFolder) -> Config:
    config = parse_config(written, folder)
    check_config(config)
    return config


def deployment_for(config: Config, clock: Clock = real_clock) -> Deployment:
    bucket = open_bucket(config.bucket)
    lock_folder = local_state_folder() if "://" in config.bucket else Path(config.bucket) / STATE / "locks"
    warehouse = _warehouse(config, bucket)
    return Deployment(
        config=config,
        bucket=MigratingBucket(bucket, warehouse, config),
        warehouse=warehouse,
        mailer=open_mailer(config),
        alerter=open_alerter(config),
        clock=clock,
        lock_folder=lock_folder,
        planner=plan_for,
        obstacle_to_placing=_obstacle_to_placing,
        place_late_files=_place_late_files,
        keep_warehouse_open=getattr(warehouse, "keeping_open", nullcontext),  # Only a file needs opening.
    )


def _obstacle_to_placing(context: Context, lease: TableLease, batch: Batch) -> Problem | None:
    from dropload.replay.late_files import obstacle_to_placing  # Arrow is slow to import, and most runs are idle.

    return obstacle_to_placing(context, lease, batch)


def _place_late_files(deployment: Deployment, work: TableWork) -> None:
    from dropload.replay.late_files import place_late_files  # Arrow is slow to import, and most runs are idle.

    place_late_files(deployment, work)


def local_state_folder() -> Path:
    return Path(tempfile.gettempdir()) / f"dropload-{os.getuid() if os.name == 'posix' else 'locks'}"


def open_bucket(place: str) -> Bucket:
    scheme, _, address = place.partition("://")
    name, _, prefix = address.partition("/")
    if scheme == "gs":
        with needs_extra("gcp", "Cloud Storage"):
            from google.cloud.storage import Client

            from dropload.buckets.gcs.bucket import GcsBucket
        return GcsBucket(_google_client(Client, "STORAGE_EMULATOR_HOST", None), name, prefix)
    if scheme == "s3":
        with needs_extra("s3", "S3"):
            from dropload.buckets.s3.bucket import S3Bucket, s3_client
        return S3Bucket(s3_client(), name, prefix)
    from dropload.buckets.folder.bucket import FolderBucket

    return FolderBucket(Path(place))


def _warehouse(config: Config, bucket: Bucket) -> Warehouse:
    if config.warehouse.startswith("bigquery://"):
        with needs_extra("gcp", "BigQuery"):
            from google.cloud.bigquery import Client

            from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse
        client = _google_client(Client, "BIGQUERY_EMULATOR_HOST", config.project)
        return BigQueryWarehouse(client, config.project, config.dataset, bucket)
    from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse

    return DuckDBWarehouse(Path(config.warehouse), bucket)


def _google_client(kind: Any, emulator_variable: str, project: str | None) -> Any:
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import DefaultCredentialsError

    if endpoint := os.environ.get(emulator_variable):
        return kind(project=project, credentials=AnonymousCredentials(), client_options={"api_endpoint": endpoint})
    try:
        return kind(project=project)
    except DefaultCredentialsError:
        raise Outage("There are no Google credentials here. Run `gcloud auth application-default login`.") from None


def open_mailer(config: Config) -> Mailer:
    if config.mail is None:
        from dropload.alerts.outbox.mailer import Outbox

        return Outbox(Path(config.folder.locate("outbox")))
    from dropload.alerts.smtp.mailer import SmtpMailer

    with at_setting("mail"):
        user, password = (written and secret(written) for written in (config.mail.user, config.mail.password))
    return SmtpMailer(config.mail, user, password)


def open_alerter(config: Config) -> Alerter | None:
    if not (config.alerts or any(integration.alerts for integration in config.integrations.values())):
        return None
    from dropload.alerts.apprise.alerter import AppriseAlerter

    return AppriseAlerter()


class _BucketFolder(Struct, frozen=True):
    """The folder of a config that lies in a bucket."""

    bucket: Bucket
    prefix: str

    def locate(self, path: str) -> str:
        return self.bucket.locate(self._name(path))

    def read(self, path: str) -> str:
        found = self.bucket.get(self._name(path))
        if not found:
            raise ConfigError(f"There is no {self.locate(path)}.")
        try:
            return found[0].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError(f"Cannot read {self.locate(path)}: it is not UTF-8 text.") from None

    def names(self, folder: str) -> list[str]:
        prefix = f"{self._name(folder)}/".lstrip("/")
        names = (stored.name.removeprefix(prefix) for stored in self.bucket.under(prefix))
        return [name for name in names if "/" not in name]

    def _name(self, path: str) -> str:
        return normpath(f"/{self.prefix}/{path}").lstrip("/")
