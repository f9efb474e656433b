"""Files that GnuPG wrote."""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from dropload.core.errors import ConfigError
from dropload.reading import limits
from tests.reading.reader import CLEAN, parquet, read, workbook

pytestmark = pytest.mark.skipif(not shutil.which("gpg"), reason="needs GnuPG")

CSV = 'id,name\n1,Zoë\n2,"a,b"\n'.encode()
KEY = {"pgp_key": "env:OPEN_KEY"}
LOCKED = {"pgp_key": "env:LOCKED_KEY", "pgp_passphrase": "env:PASSPHRASE"}


@pytest.fixture(scope="module")
def gpg():
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:

        def run(options, content=b"", passphrase=""):
            fixed = "--batch --quiet --pinentry-mode loopback --trust-model always --s2k-count 65536"
            command = ["gpg", "--homedir", home, "--passphrase", passphrase, *fixed.split(), *options.split()]
            return subprocess.run(command, input=content, capture_output=True, check=True).stdout

        Path(home, "gpg-agent.conf").write_text("s2k-count 65536\n")
        run("--quick-gen-key open@example.com future-default")
        run("--quick-gen-key locked@example.com future-default", passphrase="sésame")
        patch.setenv("OPEN_KEY", run("--armor --export-secret-keys open@").decode())
        patch.setenv("PUBLIC_KEY", run("--armor --export open@").decode())
        patch.setenv("LOCKED_KEY", run("--armor --export-secret-keys locked@", passphrase="sésame").decode())
        patch.setenv("PASSPHRASE", "sésame\n")
        yield run
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.mark.parametrize(
    ("name", "content", "options", "settings"),
    [
        ("t.csv.gpg", CSV, "-e -r open@", KEY),
        ("t.csv.asc", CSV, "-e -r locked@ --armor", LOCKED),
        ("signed, for two.csv.pgp", CSV, "-e -r locked@ -r open@ -s -u open@ --compress-algo zip", KEY),
        ("hidden recipient, as text.csv", CSV, "-e -R open@ --textmode --cipher-algo 3DES", KEY),
        ("by passphrase.csv.gpg", CSV, "--symmetric", {"pgp_passphrase": "env:PASSPHRASE"}),
        ("t.csv.gz.gpg", gzip.compress(CSV), "-e -r open@ --compress-algo none", KEY),
        ("t.xlsx.gpg", workbook([("id", "name"), *CLEAN]), "-e -r open@", KEY),
        ("t.parquet.gpg", parquet(id=[1, 2], name=["Zoë", "a,b"]), "-e -r open@", KEY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_gnupg_writes_opens_with_no_temporary_file(gpg, monkeypatch, name, content, options, settings):
    monkeypatch.setattr("dropload.reading.opening.spool", None)
    assert read(gpg(options, content, "sésame"), name=name, **settings).loaded == CLEAN


def test_a_key_from_an_old_program(gpg, monkeypatch):
    batch = b"Key-Type: DSA\nKey-Length: 1024\nSubkey-Type: RSA\nSubkey-Length: 1024\nSubkey-Usage: encrypt\n"
    gpg("--cert-digest-algo SHA1 --gen-key", batch + b"Name-Email: old@example.com\n%no-protection\n")
    monkeypatch.setenv("OPEN_KEY", gpg("--armor --export-secret-keys old@").decode())
    assert read(gpg("-e -r old@", CSV), name="t.csv.gpg", **KEY).loaded == CLEAN


def test_an_expired_key_is_named_as_a_cause(gpg, monkeypatch):
    gpg("--faked-system-time 20200101T000000! --quick-gen-key gone@example.com future-default default 1y")
    monkeypatch.setenv("OPEN_KEY", gpg("--armor --export-secret-keys gone@").decode())
    content = gpg("--faked-system-time 20200102T000000 -e -r gone@", CSV)
    with pytest.raises(ConfigError, match="expired"):
        read(content, name="t.csv.gpg", **KEY)


@pytest.mark.parametrize("armor", ["", "--armor"])
def test_keys_that_were_rotated(gpg, monkeypatch, armor):
    name = f"rotated{armor}@example.com"
    gpg(f"--quick-gen-key {name} future-default")
    files = [gpg(f"-e -r {name} {armor}", CSV), gpg(f"-e -r open@ {armor}", CSV)]
    fingerprint = re.search(r"fpr:+(\w+)", gpg(f"--with-colons -k {name}").decode())[1]
    gpg(f"--quick-add-key {fingerprint} cv25519 encr")
    subkey = re.findall(r"fpr:+(\w+)", gpg(f"--with-colons -k {name}").decode())[-1]
    files.append(gpg(f"-e -r {subkey}! {armor}", CSV))
    monkeypatch.setenv("OPEN_KEY", gpg(f"--armor --export-secret-keys open@ {name}").decode())
    assert [read(each, name="t.csv.gpg", **KEY).loaded for each in files] == [CLEAN] * 3


def test_a_file_longer_than_the_pipes(gpg):
    values = [os.urandom(500).hex() for _ in range(1000)]
    content = "".join(f"{value}\n" for value in ["v", *values]).encode()
    assert read(gpg("-e -r open@", content), "v:STRING", "t.csv.gpg", **KEY).loaded == [(each,) for each in values]


@pytest.mark.parametrize(
    ("options", "spoil", "code", "cause"),
    [
        ("-r locked@", bytes, "wrong-key", "not to the key"),
        ("-r open@", lambda data: data[:-10], "damaged-file", "altered or cut short"),
        ("-r open@ -z 0", lambda data: data[:-30] + bytes([data[-30] ^ 1]) + data[-29:], "damaged-file", "altered"),
        ("-r open@", lambda data: data + data, "damaged-file", "altered"),
        ("-r open@ --armor", lambda data: data + data, "not-one-file", "several"),
        ("-r open@ --rfc2440", bytes, "damaged-file", "no integrity check"),
        ("-r open@ --compress-algo bzip2", bytes, "damaged-file", "bzip2"),
    ],
)
def test_a_wrong_key_or_an_altered_file(gpg, options, spoil, code, cause):
    outcome = read(spoil(gpg(f"-e {options}", CSV)), name="t.csv.gpg", max_bad_rows=9, **KEY)
    assert (outcome.refusal.code, cause in outcome.refusal.message) == (code, True)


@pytest.mark.slow
def test_a_long_file_that_was_altered_is_not_blamed_for_the_garbage(gpg):
    data = bytearray(gpg("-e -r open@ -z 0", b"id,name\n" + b"1,abcdefghijklmnopq\n" * 3_000_000))
    data[100_000] ^= 1
    assert "altered" in read(bytes(data), name="t.csv.gpg", **KEY).refusal.message


def test_without_the_setting_the_file_is_refused_and_the_setting_named(gpg):
    assert "`pgp_key`" in read(gpg("-e -r open@", CSV), name="t.csv.gpg").refusal.message


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"pgp_key": "env:UNSET"}, "pgp_key: The environment variable UNSET"),
        ({"pgp_key": "env:PUBLIC_KEY"}, "not a PGP private key"),
        ({"pgp_key": "env:PASSPHRASE"}, "not a PGP private key"),
        ({"pgp_key": "env:LOCKED_KEY"}, "missing or wrong"),
        ({"pgp_key": "env:LOCKED_KEY", "pgp_passphrase": "env:PATH"}, "missing or wrong"),
    ],
)
def test_a_wrong_secret_is_not_the_files_fault_and_matters_only_when_needed(gpg, settings, words):
    assert read(CSV, **settings).loaded == CLEAN
    with pytest.raises(ConfigError, match=words):
        read(gpg("-e -r open@", CSV), name="t.csv.gpg", **settings)


def test_a_missing_extra_is_not_the_files_fault(gpg, monkeypatch):
    monkeypatch.setitem(sys.modules, "pysequoia", None)
    with pytest.raises(ConfigError, match="'pgp' extra"):
        read(gpg("-e -r open@", CSV), name="t.csv.gpg", **KEY)


@pytest.mark.parametrize("content", [b"id,name\n1,a\n555-0100,b\n", b"555-0100,b\n", b"id,name\n555.010,a\n"])
def test_no_plaintext_is_left_to_archive(gpg, content):
    verdict = read(gpg("-e -r open@", content), name="t.csv.gpg", max_bad_rows=1, **KEY).verdict
    assert verdict.problems
    assert "555" not in repr(verdict)
    assert verdict.rejects is None


def test_what_must_be_held_in_memory_has_a_limit(gpg, monkeypatch):
    monkeypatch.setattr(limits, "DECRYPTED_BYTES", 100)
    content = gpg("-e -r open@", parquet(id=[1], name=["a"]))
    assert read(content, name="t.parquet.gpg", **KEY).refusal.code == "too-large"


@pytest.mark.on_disk
def test_a_run_waits_for_the_secret_and_archives_only_the_encrypted_file(gpg, world, monkeypatch):
    settings = {"scheme": "id:INTEGER, name:STRING", "max_bad_rows": 1, "pgp_key": "env:LATE_KEY"}
    world.configure({"t": {"file_name": "t.csv", **settings}, "u": {"file_name": "u.csv", **settings}})
    content = gpg("-e -r open@", b"id,name\n1,confidential\nconfidential,b\n")
    world.drop("t.csv.pgp", content)
    world.drop("u.csv", "id,name\n2,b\n")
    first = world.cli("run")
    assert (first.exit_code != 0, "LATE_KEY" in first.output) == (True, True)
    assert ("t.csv.pgp" in world.files(), world.rows("u")) == (True, [(2, "b")])
    monkeypatch.setenv("LATE_KEY", os.environ["OPEN_KEY"])
    world.run()
    assert world.rows() == [(1, "confidential")]
    stored = [path.read_bytes() for path in (world.root / "bucket").rglob("*") if path.is_file()]
    assert content in stored
    assert not any(b"confidential" in each for each in stored)
