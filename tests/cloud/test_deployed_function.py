"""The very archive, config and environment that Terraform deploys, with only requirements.txt installed."""

import gzip
import io
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import openpyxl
import pytest
import requests
from filelock import FileLock
from werkzeug import Client, Request, Response

from tests.cloud.terraform import ROOT, Module
from tests.cloud.world import BUCKET, PREFIX, cloud_world, free_port
from tests.console.acting import Tab
from tests.console.proxy import OPERATOR, running_proxy

pytestmark = pytest.mark.cloud

INTEGRATIONS = {
    "stats": {
        "file_name": "stats*.csv",
        "scheme": "name:STRING, id:INTEGER, birthdate:TIMESTAMP",
        "date_format": "dd/MM/yyyy",
        "notify": ["data@example.com"],
    },
    "calls": {
        "file_name": "calls*",
        "scheme": [{"name": "id", "type": "INTEGER"}, {"name": "phone", "type": "STRING", "anonymize": True}],
        "insert_strategy": "upsert",
        "key": ["id"],
        "derive": {"twice": "id * 2", "more": "twice + 1"},
    },
    "events": {"file_name": "events*.csv", "scheme": "id:INTEGER"},
    "mended": {"file_name": "mended*.csv", "scheme": "id:INTEGER", "notify": [OPERATOR]},
    "large": {"file_name": "large*.csv", "scheme": "id:INTEGER"},
}


def python_with_only(requirements):
    """Return the programs of an environment with the function's Python version. It is kept between runs."""
    home = (ROOT / ".tools" / "function").resolve()
    with FileLock(home.with_suffix(".lock")):  # Parallel workers share it.
        _install(home, requirements)
    return home / "bin"


def _install(home, requirements):
    stamp, wanted = home / "installed", f"{home}\n{requirements.read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(home, ignore_errors=True)
        subprocess.run([ROOT / ".tools/bigquery/venv/bin/python", "-m", "venv", home], check=True)
        pip = [home / "bin/python", "-m", "pip"]
        subprocess.run([*pip, "install", "-q", "--no-deps", "--no-compile", "-r", requirements], check=True)
        subprocess.run([*pip, "check"], check=True)
        stamp.write_text(wanted)


class Deployed:
    def __init__(self, world):
        self.world = world
        world.use_the_real_clock()
        world.configure(INTEGRATIONS, anonymize_key="env:ANONYMIZE_KEY")
        module = Module(world.root / "checkout", whole_source=True)
        self.resources = module.apply(
            config_file=str(world.config_path),
            load_on_upload=True,
            job={"takes_files_over_mb": 0.01},
            console={"operators": [f"user:{OPERATOR}"]},
        )
        self.console_url = module.outputs["console"]
        self.secrets = {
            "ANONYMIZE_KEY": os.environ["ANONYMIZE_KEY"],
            "DROPLOAD_CONSOLE_SECRET": self.resources["google_secret_manager_secret_version.console[0]"]["secret_data"],
        }
        (rule,) = self.resources["google_storage_bucket.drops[0]"]["lifecycle_rule"]
        (condition,) = rule["condition"]
        expiring = {"isLive": condition["with_state"] != "ARCHIVED", "matchesPrefix": condition["matches_prefix"]}
        world.held.lifecycle.append({"action": rule["action"][0], "condition": expiring})
        config = self.resources["google_storage_bucket_object.config"]
        world.gcs.create_bucket(config["bucket"])
        world.gcs.upload(config["bucket"], config["name"], config["content"])
        self.source = world.root / "workspace"
        self.archived = module.archived(self.resources)
        for name, content in self.archived.items():
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            (self.source / name).write_bytes(content)
        self.job = (
            "projects/acme/locations/europe-west1/jobs/" + self.resources["google_cloud_run_v2_job.job[0]"]["name"]
        )
        world.cloud_run.jobs[self.job] = []
        self.programs = python_with_only(self.source / "requirements.txt")

    def environment(self, variables, secrets):
        ours = {"PATH": os.defpath, "NO_GCE_CHECK": "true", "TMPDIR": str(self.world.root), **self.world.environment}
        return ours | variables | {name: self.secrets[name] for name in secrets}

    @contextmanager
    def serving(self, entry):
        """Yields the function's address. Its log is in `self.log` afterwards."""
        function = self.resources[f'google_cloudfunctions2_function.function["{entry}"]']
        (service,), (build,) = function["service_config"], function["build_config"]
        secrets = [variable["key"] for variable in service["secret_environment_variables"]]
        port = free_port()
        command = ["functions-framework", "--target", build["entry_point"], "--host", "127.0.0.1", "--port", str(port)]
        with self._running(command, self.environment(service["environment_variables"], secrets), port) as url:
            yield url
        self.log = [json.loads(line) for line in (self.world.root / "log").read_text().splitlines()]

    def serving_console(self, keys_url=None):
        """Start the console. Only the address differs: gunicorn would listen on every interface at Cloud Run's PORT."""
        (container,) = self.resources["google_cloud_run_v2_service.console[0]"]["template"][0]["containers"]
        port = free_port()
        environment = self._environment_of(container) | {"GUNICORN_CMD_ARGS": f"--bind 127.0.0.1:{port}"}
        command = container["args"]
        if keys_url:
            command = [*command[:-1], command[-1].replace("()", f"({keys_url!r})")]
        return self._running(command, environment, port)

    def run_job(self):
        container = self.resources["google_cloud_run_v2_job.job[0]"]["template"][0]["template"][0]["containers"][0]
        program, *arguments = container["args"]
        environment = self._environment_of(container)
        return subprocess.run([self.programs / program, *arguments], cwd=self.source, env=environment).returncode

    def _environment_of(self, container):
        plain = {variable["name"]: variable["value"] for variable in container["env"] if not variable["value_source"]}
        return self.environment(plain, [variable["name"] for variable in container["env"] if variable["value_source"]])

    @contextmanager
    def _running(self, command, environment, port):
        (program, *arguments), log = command, self.world.root / "log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [self.programs / program, *arguments], cwd=self.source, env=environment, stdout=output, stderr=output
            )
        try:
            while not answers(f"http://127.0.0.1:{port}"):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait()
            print(log.read_text())


def answers(url):
    with suppress(requests.ConnectionError):
        requests.get(url, timeout=60)
        return True
    return False


def signed_in(url, token):
    """Return a client whose requests reach the server with the signed header, as the proxy's do."""

    @Request.application
    def forward(request):
        headers = dict(request.headers) | {"X-Goog-IAP-JWT-Assertion": token}
        answer = requests.request(
            request.method, url + request.full_path, headers=headers, data=request.get_data(), allow_redirects=False
        )
        return Response(answer.content, answer.status_code, dict(answer.headers))

    return Client(forward)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, cloud_world(tmp_path_factory.mktemp("cloud"), patch) as world:
        patch.setenv("ANONYMIZE_KEY", "a long enough key for these tests")
        yield Deployed(world)


def test_the_archive_has_the_schemas_and_no_clutter_and_duckdb_is_absent(deployed):
    assert {"main.py", "requirements.txt", "dropload/schemas/dropload.schema.json"} <= set(deployed.archived)
    assert not [name for name in deployed.archived if "__pycache__" in name or name.startswith(".")]
    assert subprocess.run([deployed.programs / "python", "-c", "import duckdb"], capture_output=True).returncode == 1


def test_a_post_loads_both_uploads_of_a_name_and_mails_the_failure(deployed):
    world = deployed.world
    world.drop("stats.csv", "name,id,birthdate\nAda,1,10/12/1815\n")
    world.drop("stats.csv", gzip.compress(b"name,id,birthdate\nAlan,2,23/06/1912\n"), contentEncoding="gzip")
    world.drop("stats-bad.csv", "name,id,birthdate\nGrace,private,09/12/1906\n")
    with deployed.serving("ingest") as url:
        assert requests.get(url).status_code == 405
        first, second = requests.post(url), requests.post(url)
    assert (first.status_code, first.json()["files"]) == (200, {"loaded": 2, "failed": 1})
    assert (second.status_code, second.json()["files"]) == (200, {})
    assert world.rows("stats") == [
        ("Ada", 1, datetime(1815, 12, 10, tzinfo=UTC)),
        ("Alan", 2, datetime(1912, 6, 23, tzinfo=UTC)),
    ]
    (mail,) = (message for message in world.mail() if message["To"] == "data@example.com")
    assert "_stats-bad.csv" in mail.get_body(("plain",)).get_content()
    lines = sorted((line["file"], line["severity"]) for line in deployed.log if line.get("event") == "file")
    assert lines == [("stats-bad.csv", "ERROR"), ("stats.csv", "INFO"), ("stats.csv", "INFO")]
    assert "private" not in json.dumps(deployed.log)
    assert not any("unheard" in line for line in deployed.log)


def test_with_no_notify_a_failure_is_logged_as_googles_alert_expects(deployed):
    deployed.world.drop("events-bad.csv", "id\nx\n")
    with deployed.serving("ingest") as url:
        assert requests.post(url).json()["files"] == {"failed": 1}
    (condition,) = deployed.resources["google_monitoring_alert_policy.unheard"]["conditions"]
    field = re.search(r"jsonPayload\.(\w+):\*", condition["condition_matched_log"][0]["filter"])[1]
    assert [(line["file"], line[field]) for line in deployed.log if field in line] == [("events-bad.csv", "events")]


def test_other_formats_shaping_and_secrets_work_there(deployed):
    sheet, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "phone"], [2, "555"]):
        sheet.active.append(row)
    sheet.save(saved)
    deployed.world.drop("calls.json", '{"id": 1, "phone": "555"}\n')
    deployed.world.drop("calls.xlsx", saved.getvalue())
    with deployed.serving("ingest") as url:
        assert requests.post(url).json()["files"] == {"loaded": 2}
    rows = deployed.world.rows("calls")
    assert [(key, len(phone), twice, more) for key, phone, twice, more in rows] == [(1, 64, 2, 3), (2, 64, 4, 5)]


def test_an_upload_event_loads_its_file(deployed):
    deployed.world.drop("events.csv", "id\n7\n")
    event = {"ce-id": "1", "ce-source": "test", "ce-specversion": "1.0", "ce-type": "finalized"}
    with deployed.serving("on_upload") as url:
        assert requests.post(url, json={"bucket": BUCKET, "name": f"{PREFIX}events.csv"}, headers=event).ok
    assert deployed.world.rows("events") == [(7,)]


def test_a_large_file_is_left_to_the_job_which_a_bad_file_does_not_fail(deployed):
    deployed.world.drop("large.csv", "id\n" + "12345\n" * 2000)
    with deployed.serving("ingest") as url:
        answer = requests.post(url)
    assert (answer.status_code, answer.json()["files"]) == (200, {"waiting": 1})
    assert len(deployed.world.cloud_run.jobs[deployed.job]) == 1
    deployed.world.drop("large-bad.csv", "id\nx\n")
    assert deployed.run_job() == 0
    assert len(deployed.world.cloud_run.jobs[deployed.job]) == 1
    assert len(deployed.world.rows("large")) == 2000
    assert [name for name in deployed.world.files("Failed/") if name.endswith("large-bad.csv")]


def test_the_console_starts_and_refuses_a_request_without_a_signed_header(deployed):
    with deployed.serving_console() as url:
        answer = requests.get(url, headers={"X-Goog-Authenticated-User-Email": f"accounts.google.com:{OPERATOR}"})
    assert (answer.status_code, answer.text) == (401, "This console answers only through Identity-Aware Proxy.\n")


def test_an_operator_follows_the_emails_link_and_mends_the_file(deployed):
    deployed.world.drop("mended.csv", "id\n1\nx\n")
    with deployed.serving("ingest") as url:
        assert requests.post(url).json()["files"] == {"failed": 1}
    (mail,) = (message for message in deployed.world.mail() if message["To"] == OPERATOR)
    link = re.search(rf"{re.escape(deployed.console_url)}(\S+file=\S+)", mail.get_body(("plain",)).get_content())
    with running_proxy() as proxy, deployed.serving_console(proxy.keys_url) as url:
        token = proxy.token(OPERATOR, aud="/projects/1/locations/europe-west1/services/dropload-console")
        client = signed_in(url, token)
        assert "mended" in Tab(client, "/").text
        failed = Tab(client, link[1])
        assert "This is not a whole number" in failed.text
        assert "1 good row" in Tab(client, "/integrations/mended/actions").send("check", "id\n1\n").text
        assert "2 rows loaded" in failed.send("upload", "id\n1\n2\n").send("confirm", reason="A typing error").text
    assert deployed.world.rows("mended") == [(1,), (2,)]
    assert "Traceback" not in (deployed.world.root / "log").read_text()


def test_the_doctors_full_trial_passes_and_leaves_nothing(deployed, monkeypatch):
    server = deployed.world.bigquery
    monkeypatch.setattr(server, "analyzed", re.compile(""))
    with deployed.serving("ingest") as url:
        answer = requests.post(f"{url}/doctor/full")
    assert [check for check in answer.json()["checks"] if check["status"] != "ok"] == []
    assert (answer.status_code, "reload changes" in answer.text, "not allowed" in answer.text) == (200, True, False)
    assert (server.invalid_sql, deployed.world.files("_dropload/doctor/")) == ([], [])
    assert not any("doctor" in dataset.dataset_id for dataset in server.client().list_datasets())
