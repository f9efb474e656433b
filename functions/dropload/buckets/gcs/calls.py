"""How calls to Cloud Storage are retried, and what their failures mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError, NotFound, RetryError
from google.api_core.exceptions import PreconditionFailed as ConditionNotMet
from google.auth.exceptions import GoogleAuthError
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY
from urllib3.exceptions import HTTPError

from dropload.buckets.cloud import CONNECTIONS
from dropload.buckets.port import PreconditionFailed, VersionNotFound
from dropload.core.errors import Outage

# The waits are random up to a bound that doubles. They pass a second soon, as the limit on writes to one name needs.
RETRY = DEFAULT_RETRY.with_delay(initial=0.25, maximum=8, multiplier=2).with_timeout(60)


def tune(client: storage.Client) -> None:
    for adapter in client._http.adapters.values():
        adapter.init_poolmanager(2, CONNECTIONS)
    # To label traces, the client would otherwise fetch the bucket's settings again after every "not found".
    client._bucket_metadata_cache = None


@contextmanager
def faults(bucket: str, name: str | None = None) -> Iterator[None]:
    """Turn the client's errors into VersionNotFound or PreconditionFailed for the named object, or else Outage."""
    try:
        yield
    except NotFound as error:
        if name is None or "bucket does not exist" in error.message.lower():
            raise Outage(f"There is no bucket gs://{bucket}. Create it, or correct 'bucket' in the config.") from error
        raise VersionNotFound(name) from None
    except ConditionNotMet as error:
        if name is None:
            raise Outage(_explain(bucket, error)) from error
        raise PreconditionFailed(name) from None
    except (GoogleAPIError, GoogleAuthError, InvalidResponse, DataCorruption, HTTPError, OSError) as error:
        raise Outage(_explain(bucket, error.cause if isinstance(error, RetryError) else error)) from error


def may_have_landed(error: Exception) -> bool:
    return getattr(error, "code", None) != 429


def damaged(bucket: str) -> str:
    return f"Bytes were damaged on their way to or from gs://{bucket}: the checksums differ."


def _explain(bucket: str, error: Exception) -> str:
    if isinstance(error, DataCorruption):
        return damaged(bucket)
    if isinstance(error, GoogleAuthError):
        return f"Google refused the credentials ({error}). On a workstation: gcloud auth application-default login"
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if not isinstance(error, GoogleAPICallError | InvalidResponse) or not status:
        # The text of a connection error holds the address of the upload, which works as a credential.
        return f"Cloud Storage did not answer for gs://{bucket} ({type(error).__name__})."
    said = re.search(r'"message": "((?:[^"\\]|\\.)*)"', getattr(response, "text", ""))
    message = f"Cloud Storage answered {status} for gs://{bucket}" + (f": {said[1]}" if said else ".")
    if status == 403 and re.search(r"storage\.objects\.\w+", message):
        return f"{message} Grant this account roles/storage.objectUser on the bucket."
    return message
