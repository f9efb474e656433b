"""Terraform, run on a copy of the module with mocks in place of Google's provider and of waiting."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "terraform"


class Module:
    """Zipping the source is most of Terraform's work, so only `whole_source` keeps its plain Python modules."""

    def __init__(self, folder, *, whole_source=False):
        assert (TOOLS / "installed").exists(), "Run scripts/install-terraform.sh first."
        for name in ("infra", "functions"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(".terraform*", "*.pyc"))
        for module in () if whole_source else (folder / "functions/dropload").rglob("*.py"):
            if module.read_bytes().isascii():  # Terraform may refuse or normalize any other text.
                module.unlink()
        (folder / "functions/dropload/__pycache__").mkdir(exist_ok=True)
        for clutter in ("dropload/__pycache__/a.pyc", ".DS_Store"):
            (folder / "functions" / clutter).write_bytes(b"\xff")
        self.folder = folder / "infra"
        self.init()

    def archived(self, resources):
        """The function's source: name -> bytes."""
        with zipfile.ZipFile(self.folder / resources["google_storage_bucket_object.source"]["source"]) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def init(self, within="."):
        self.run("terraform", "init", "-backend=false", f"-plugin-dir={TOOLS / 'plugins'}", within=within)

    def run(self, program, *arguments, within="."):
        done = subprocess.run(
            [TOOLS / "bin" / program, *arguments],
            cwd=self.folder / within,
            env=os.environ | {"TF_CLI_ARGS": "-no-color"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-5000:] + done.stderr
        return done.stdout

    def apply(self, **variables):
        """What would be created: address -> values. Also sets `outputs` and `dependencies`."""
        variables |= {"project": "acme", "region": "europe-west1", "alert_emails": ["ops@example.com"]}
        settings = "\n".join(f"{name} = {json.dumps(value)}" for name, value in variables.items())
        mocks = 'mock_provider "google" {\nsource = "tests/mocks"\n}\nmock_provider "time" {}\n'
        test = mocks + "variables {\n" + settings + '\n}\nrun "apply" {}\n'
        (self.folder / "tests/apply.tftest.hcl").write_text(test)
        printed = self.run("terraform", "test", "-filter=tests/apply.tftest.hcl", "-verbose", "-json")
        (state,) = (event["test_state"] for event in map(json.loads, printed.splitlines()) if "test_state" in event)
        self.outputs = {name: each["value"] for name, each in state["outputs"].items()}
        self.dependencies = {each["address"]: each.get("depends_on", []) for each in state["root_module"]["resources"]}
        return {each["address"]: each["values"] for each in state["root_module"]["resources"]}
