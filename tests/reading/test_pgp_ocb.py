"""Keys and files from a current GnuPG, whose default is the OCB mode."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.reading.reader import CLEAN, PAIR, read

pytestmark = pytest.mark.services

PROGRAMS = Path(__file__).parents[2] / ".tools/gnupg/bin"
CSV = 'id,name\n1,Zoë\n2,"a,b"\n'.encode()


@pytest.fixture
def gpg(monkeypatch):
    assert PROGRAMS.exists(), "Run scripts/install-gnupg.sh."
    with tempfile.TemporaryDirectory() as home:

        def run(options, content=b"", passphrase=""):
            fixed = ["--batch", "--quiet", "--pinentry-mode", "loopback", "--trust-model", "always"]
            command = [PROGRAMS / "gpg", "--homedir", home, "--passphrase", passphrase, *fixed, *shlex.split(options)]
            return subprocess.run(command, input=content, capture_output=True, check=True).stdout

        run("--quick-gen-key orders@example.com default default")
        monkeypatch.setenv("KEY", run("--armor --export-secret-keys").decode())
        yield run
        subprocess.run([PROGRAMS / "gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def follow(gpg, remedy):
    options = re.search("`gpg ([^`]+)`", remedy)[1].replace("KEY", "orders@example.com")
    gpg(f"--command-fd 0 {options}", b"y\n")


def read_encrypted(content):
    return read(content, name="t.csv.gpg", pgp_key="env:KEY")


@pytest.mark.parametrize("armor", ["", "--armor"])
def test_the_remedy_for_an_ocb_file_works(gpg, monkeypatch, armor):
    encrypt = f"{armor} -e -r orders@"
    problem = read_encrypted(gpg(encrypt, CSV)).refusal
    assert "OCB" in problem.cause
    follow(gpg, problem.for_operator)
    monkeypatch.setenv("KEY", gpg("--armor --export-secret-keys").decode())
    assert read_encrypted(gpg(encrypt, CSV)).loaded == CLEAN


def test_check_warns_of_the_key_until_it_is_mended(gpg, monkeypatch, world):
    world.one(PAIR, pgp_key="env:KEY")
    (warning,) = world.json("check")["notes"]
    assert "OCB" in warning
    follow(gpg, warning)
    monkeypatch.setenv("KEY", gpg("--armor --export-secret-keys").decode())
    assert "OCB" not in world.cli("check").output


def test_a_passphrase_alone_needs_no_remedy(gpg, monkeypatch):
    monkeypatch.setenv("PASSPHRASE", "sesame")
    assert read(gpg("--symmetric", CSV, "sesame"), name="t.csv.gpg", pgp_passphrase="env:PASSPHRASE").loaded == CLEAN
