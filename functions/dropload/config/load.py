"""From a config file's text to a `Config`."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from dropload.config.integrations import parse_integration
from dropload.config.model import Config, ConfigFolder, Integration, MailServer
from dropload.config.patterns import check_shared_tables
from dropload.config.schema import validate, with_defaults
from dropload.config.values import one_or_many, zone
from dropload.core.errors import ConfigError, at_setting
from dropload.core.secrets import secret

_BIGQUERY = re.compile(r"bigquery://([a-z][a-z0-9.:-]*)/([A-Za-z0-9_]+)/?")
_CLOUD_BUCKET = re.compile(r"(gs|s3)://[a-z0-9][a-z0-9._-]*(/.*)?")
_WEB_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[\w.~%-]*)*", re.ASCII)


class LocalFolder(Struct, frozen=True):
    path: Path

    def locate(self, path: str) -> str:
        return str((self.path / Path(path).expanduser()).resolve())

    def read(self, path: str) -> str:
        try:
            return Path(self.locate(path)).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise ConfigError(f"Cannot read {self.locate(path)}: {reason}.") from None

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in Path(self.locate(folder)).iterdir() if path.is_file())
        except OSError as error:
            raise ConfigError(f"Cannot list {self.locate(folder)}: {error.strerror}.") from None


def read_document(folder: ConfigFolder, name: str) -> Any:
    try:
        return json.loads(folder.read(name), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ConfigError(f"{name} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None


def parse_config(written: Any, folder: ConfigFolder) -> Config:
    validate(written)
    document = with_defaults(written)
    with at_setting("bucket"):
        bucket = _bucket(secret(document["bucket"]), folder)
    with at_setting("warehouse"):
        warehouse, project, dataset = _warehouse(secret(document["warehouse"]), folder)
    with at_setting("timezone"):
        timezone = zone(document["timezone"])
    with at_setting("mail"):
        mail = _mail_server(document["mail"]) if "mail" in document else None
    integrations = {
        name: parse_integration(name, settings, document, project, dataset)
        for name, settings in document.get("integrations", {}).items()
    }
    _check_names(integrations.values())
    check_shared_tables(integrations.values())
    if "://" not in bucket and any(
        Path(own).is_relative_to(bucket) for own in (warehouse, folder.locate(".")) if "://" not in own
    ):
        raise ConfigError(
            "bucket: The config or the warehouse is inside the bucket, where it could be taken for a drop."
        )
    notified = any(integration.notify or integration.sender for integration in integrations.values()) or any(
        section.get("notify") for section in (document, *document.get("jobs", {}).values())
    )
    if notified and mail is None and _CLOUD_BUCKET.fullmatch(bucket):
        raise ConfigError(
            "mail: 'notify' or 'sender' on a cloud bucket needs an SMTP server. Set 'mail' with 'url' and 'from'."
        )
    return Config(
        folder=folder,
        bucket=bucket,
        warehouse=warehouse,
        project=project,
        dataset=dataset,
        mail=mail,
        notify=one_or_many(document.get("notify")),
        alerts=tuple(document.get("alerts", ())),
        timezone=timezone,
        integrations=integrations,
        console_url=_console_url(document.get("console_url")),
        document=document,
    )


def salvage_config(written: Any, folder: ConfigFolder, spare_bucket: str) -> Config:
    """Return, of a wrong config, only the bucket and the ways to reach the operators, each if it is right in itself."""

    def section(name: str) -> Any:
        part = {name: written[name]} if isinstance(written, dict) and name in written else {}
        validate(part)
        return with_defaults(part).get(name)

    bucket, mail, notify, alerts = spare_bucket, None, one_or_many(None), one_or_many(None)
    with suppress(ConfigError):
        bucket = _bucket(secret(section("bucket")), folder)
    with suppress(ConfigError):
        alerts = one_or_many(section("alerts"))
    with suppress(ConfigError):
        mail = _mail_server(settings) if (settings := section("mail")) else None
        if mail or "://" not in bucket + folder.locate("."):
            notify = one_or_many(section("notify"))
    return Config(
        folder=folder,
        bucket=bucket,
        warehouse=f"{spare_bucket}.duckdb",  # never opened
        project="",
        dataset="main",
        mail=mail,
        notify=notify,
        alerts=alerts,
        timezone=zone("UTC"),
        integrations={},
        document={},
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise ConfigError(f"'{key}' is set twice in one object of the config. Remove or rename one.")
        settings[key] = value
    return settings


def _bucket(written: str, folder: ConfigFolder) -> str:
    if _CLOUD_BUCKET.fullmatch(written):
        return written
    if "://" in written or "://" in folder.locate(written):
        raise ConfigError("Write gs://name/prefix, s3://name/prefix or, in a config on this machine, a folder.")
    return folder.locate(written)


def _warehouse(written: str, folder: ConfigFolder) -> tuple[str, str, str]:
    if address := _BIGQUERY.fullmatch(written):
        return written, address[1], address[2]
    if "://" in written or "://" in folder.locate(written):
        raise ConfigError("Write bigquery://project/dataset or, in a config on this machine, a DuckDB file.")
    return folder.locate(written), "", "main"


def _console_url(written: str | None) -> str | None:
    with at_setting("console_url" if written else "DROPLOAD_CONSOLE_URL"):
        address = secret(written) if written else os.environ.get("DROPLOAD_CONSOLE_URL")
        # The link that `dropload ui --actions` prints has a secret in its query, which must not reach an email.
        if address and not _WEB_ADDRESS.fullmatch(address):
            raise ConfigError("Write an address such as https://loads.example.com, with no password, '?' or '#'.")
    return address.rstrip("/") if address else None


def _mail_server(settings: Mapping[str, str]) -> MailServer:
    wrong_url = ConfigError("Write 'url' as smtp://host:587 or smtps://host:465, with 'user' and 'password' apart.")
    try:
        url = urlsplit(secret(settings["url"]))
        port = url.port
    except ValueError:
        raise wrong_url from None
    if url.scheme not in ("smtp", "smtps") or not url.hostname or url.username:
        raise wrong_url
    if ("user" in settings) != ("password" in settings):
        raise ConfigError("Set both 'user' and 'password', or neither.")
    if "@" not in settings["from"] or not settings["from"].isprintable():
        raise ConfigError("'from' must be an email address.")
    return MailServer(
        host=url.hostname,
        port=port or (465 if url.scheme == "smtps" else 587),
        implicit_tls=url.scheme == "smtps",
        sender=settings["from"],
        user=settings.get("user"),
        password=settings.get("password"),
    )


def _check_names(integrations: Iterable[Integration]) -> None:
    """Refuse table names that would mean different things in DuckDB, which ignores letter case, and BigQuery."""
    fixed = [integration for integration in integrations if not integration.use_file_name_as_table]
    tables = {
        integration.name: f"{integration.table.project}.{integration.table.dataset}.{integration.table.name}"
        for integration in fixed
    }
    first = {tables[integration.name].lower(): integration for integration in reversed(fixed)}
    dated = {
        tables[integration.name].lower(): integration for integration in reversed(fixed) if integration.append_date
    }
    for other in fixed:
        other_table = tables[other.name]
        one = first[other_table.lower()]
        if (first_table := tables[one.name]) != other_table:
            raise ConfigError(
                f"integrations.{one.name} and integrations.{other.name}: the tables {first_table.lstrip('.')} and "
                f"{other_table.lstrip('.')} differ only by letter case. Rename one with 'table'."
            )
        if (stem := re.fullmatch(r"(.*)_\d{8}", other_table.lower())) and (family := dated.get(stem[1])):
            raise ConfigError(
                f"integrations.{other.name}: its table is also a dated table of '{family.name}'. "
                "Rename it with 'table'."
            )
