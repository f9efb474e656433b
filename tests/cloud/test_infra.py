import os
import subprocess

import pytest
from pysequoia import Tsk

from dropload.app.wiring import load_config
from tests.cloud.terraform import Module
from tests.stand_ins.cloud_run import CloudRunServer

pytestmark = pytest.mark.cloud


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return Module(tmp_path_factory.mktemp("terraform"))


def test_it_is_formatted(module):
    assert module.run("terraform", "fmt", "-check", "-recursive") == ""


def test_tflint_finds_nothing(module):
    assert module.run("tflint", "--recursive") == ""


@pytest.mark.parametrize("within", [".", "example"])
def test_it_is_valid(module, within):
    module.init(within)
    assert "Success" in module.run("terraform", "validate", within=within)


def test_its_own_tests_pass(module):
    assert " 0 failed." in module.run("terraform", "test")


@pytest.mark.parametrize("config_file", ["example/dropload.json", "tests/full/dropload.json"])
def test_a_deployed_config_is_valid_where_it_lands(tmp_path, monkeypatch, config_file):
    chat = "json://127.0.0.1:9"
    secrets = {"ANONYMIZE_KEY": "k" * 16, "MART_URL": "sqlite://", "PAGER": chat, "TEAM_CHAT": chat}
    for name, value in (secrets | {"PGP_KEY": str(Tsk.generate("loads")), "PGP_PASSPHRASE": "p"}).items():
        monkeypatch.setenv(name, value)
    for values in Module(tmp_path).apply(config_file=config_file).values():
        if values.get("content"):
            (tmp_path / values["name"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / values["name"]).write_text(values["content"])
    assert load_config(str(tmp_path / "config/dropload.json")).warehouse == "bigquery://acme/dropload"


def test_extra_packages_change_nothing_in_the_archive_but_its_requirements(tmp_path):
    module = Module(tmp_path)
    plain = module.archived(module.apply(config_file="example/dropload.json"))
    extended = module.archived(module.apply(config_file="example/dropload.json", extra_packages=["a==1", "b[c]>=2,<3"]))
    assert {"main.py", "dropload/py.typed", "dropload/schemas/dropload.schema.json"} <= plain.keys()
    assert extended.pop("requirements.txt") == plain.pop("requirements.txt") + b"a==1\nb[c]>=2,<3\n"
    assert [name for name in plain | extended if plain.get(name) != extended.get(name)] == []


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    module = Module(tmp_path_factory.mktemp("terraform"))
    module.apply(config_file="example/dropload.json", load_on_upload=True)
    return module


def test_no_function_is_built_before_its_grants_have_had_time_to_work(applied):
    for entry in ("ingest", "on_upload"):
        assert "time_sleep.grants" in applied.dependencies[f'google_cloudfunctions2_function.function["{entry}"]']
    assert {
        "google_project_iam_member.builder",
        "google_project_iam_member.builder_sources",
        "google_project_iam_member.event_agent",
        "google_project_iam_member.event_publisher",
        "google_project_iam_member.event_receiver",
        "google_secret_manager_secret_iam_member.runner",
        "google_storage_bucket_iam_member.deploy_reader",
        "google_workload_identity_service_agent.eventarc",
    } <= set(applied.dependencies["time_sleep.grants"])


def test_the_printed_doctor_line_gets_past_googles_front_end(applied, tmp_path):
    (tmp_path / "gcloud").write_text("#!/bin/sh\necho token\n")
    (tmp_path / "gcloud").chmod(0o755)
    with CloudRunServer() as server:
        line = applied.outputs["doctor"]
        assert line.count("https://") == line.count("https://dropload.example/") == 1
        line = line.replace("https://dropload.example", server.url)
        for command in (line.replace('-d ""', "-X POST"), line):  # The first has no length, and is turned away.
            subprocess.run(["sh", "-c", command], env={"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}, check=True)
    assert server.calls == [("POST", "/doctor")]
