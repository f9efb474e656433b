import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.stand_ins.discovery import invalid_requests
from tests.support.shortcuts import InlineExecutor, remember_pure_work
from tests.support.tiers import mark_long_cases_slow
from tests.support.world import MemoryWorld, World

# No client may look for real credentials, a metadata server or updates.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    CHECKPOINT_DISABLE="1",
)
os.environ.pop("DROPLOAD_CONFIG", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--on-disk", action="store_true", help="Give every `world` a folder and a DuckDB file.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Shorten only a run of the whole suite. Whoever names a file or a folder gets its long cases too."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        mark_long_cases_slow(items)


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time of packing, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with pytest.MonkeyPatch.context() as monkeypatch:
        remember_pure_work(monkeypatch)
        # Every full collection would otherwise walk all the libraries that the tests import.
        gc.freeze()
        gc.set_threshold(20_000)
        yield


@pytest.fixture(autouse=True)
def only_valid_requests():
    """Fail a test that sent a stand-in a request which Google's discovery documents do not allow."""
    yield
    faults = invalid_requests.copy()
    invalid_requests.clear()
    assert not faults


@pytest.fixture
def world(request, tmp_path):
    on_disk = request.config.getoption("on_disk") or request.node.get_closest_marker("on_disk")
    return World(tmp_path) if on_disk else MemoryWorld(tmp_path)


@pytest.fixture
def one_thread(monkeypatch):
    """Calls to the ports come in the same order every time."""
    monkeypatch.setattr("dropload.core.parallel.ThreadPoolExecutor", InlineExecutor)
