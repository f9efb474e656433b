"""Decrypting OpenPGP as a stream, so that the plaintext is never whole in memory and never on a disk.

pysequoia streams only from one file to another, and holds the interpreter lock while it does. So it runs in a child
process, between two pipes.
"""

import base64
import os
import re
import selectors
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dropload.core.errors import ConfigError, Outage, at_setting, needs_extra
from dropload.core.problems import Message
from dropload.core.secrets import secret
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal
from dropload.reading.packings.compression import Source, check_unpacked, parts_of
from dropload.reading.packings.pgp import ocb

_RECIPIENTS_BYTES = 1 << 14  # a message starts by naming its recipients
_ARMOR = b"-----BEGIN PGP MESSAGE"
_REFUSALS = {
    "no-key": (
        FileCode.WRONG_KEY,
        Message(
            "This file is encrypted with PGP, but not to the key or passphrase that its receiver holds.",
            "Encrypt it to the receiver's public key.",
            "Or set `pgp_key` to the private key that it was encrypted to.",
        ),
    ),
    "weak": (
        FileCode.DAMAGED,
        Message(
            "This PGP file has no integrity check, or uses a broken cipher, so it could have been altered.",
            "Encrypt it again with the defaults of a current program.",
        ),
    ),
    "malformed": (
        FileCode.DAMAGED,
        Message(
            "This PGP file cannot be read: it is corrupt, or was compressed with bzip2 as it was encrypted.",
            "Encrypt it again, with zlib, zip or no compression, and upload it whole.",
        ),
    ),
    "altered": (
        FileCode.DAMAGED,
        Message(
            "This PGP file was altered or cut short after it was encrypted.", "Encrypt it again, and upload it whole."
        ),
    ),
}
_OCB = Message(
    "This PGP file is encrypted in GnuPG's OCB mode, which cannot be read here. GnuPG uses it when the receiver's key "
    "asks for it, as keys from GnuPG 2.3 and later do.",
    "Ask the receiver for a public key that does not ask for OCB. Import it, and encrypt the file again.",
    f"Take OCB off the key. {ocb.KEY_REMEDY}",
)
_CONFIG_ERRORS = {
    "bad-key": "pgp_key: This is not a PGP private key, or it has expired, been revoked or is of the ElGamal kind. "
    "`gpg --quick-set-expire` extends a key, and `gpg --export-secret-keys --armor` prints it.",
    "locked": "pgp_passphrase: `pgp_key` is protected by a passphrase, and this setting is missing or wrong.",
}


@contextmanager
def decrypt(source: Source, key: str | None, passphrase: str | None) -> Iterator[Iterator[bytes]]:
    """Yield the plaintext, in parts. An altered file is refused only after the last of them."""
    if not key and not passphrase:
        raise refusal(
            FileCode.WRONG_KEY,
            Message(
                "This file is encrypted with PGP, and its receiver has set no key to open it.",
                "Send it unencrypted.",
                "Or set `pgp_key`.",
            ),
        )
    with needs_extra("pgp", "Reading an encrypted file"):
        import pysequoia  # noqa: F401
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    start = _without_armor(source.peek(_RECIPIENTS_BYTES))
    environment["DROPLOAD_CHILD_START"] = start.hex()
    for setting, written in (("pgp_key", key), ("pgp_passphrase", passphrase)):
        with at_setting(setting):
            environment[f"DROPLOAD_CHILD_{setting.upper()}"] = secret(written) if written else ""
    command = [sys.executable, "-P", str(Path(__file__).with_name("child.py"))]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as child:
        try:
            yield _plaintext(source, child, is_ocb=ocb.is_ocb_message(start))
        finally:
            child.kill()


def _without_armor(start: bytes) -> bytes:
    if _ARMOR not in start:
        return start
    armored = b"".join(re.findall(rb"(?m)^[A-Za-z0-9+/]+(?==*\s*$)", start))
    return base64.b64decode(armored[: len(armored) // 4 * 4])


def _plaintext(source: Source, child: "subprocess.Popen[bytes]", *, is_ocb: bool) -> Iterator[bytes]:
    size = 0
    source = Source(_one_message(source))
    for part in _exchange(source, child):
        size += len(part)
        check_unpacked(size, source.consumed)
        yield part
    assert child.stderr
    said = child.stderr.read().decode(errors="replace").split()
    if not child.wait():
        deque(parts_of(source.read), 0)
        return
    outcome = said[-1] if said else ""
    if outcome in _REFUSALS:
        raise refusal(FileCode.WRONG_FORMAT, _OCB) if is_ocb else refusal(*_REFUSALS[outcome])
    if outcome in _CONFIG_ERRORS:
        raise ConfigError(_CONFIG_ERRORS[outcome])
    raise Outage(f"The process that decrypts PGP stopped with status {child.returncode}.")


def _one_message(source: Source) -> Iterator[bytes]:
    """Yield the same bytes. The library stops at the end of the first armored message, which would lose a second."""
    messages, tail = 0, b""
    for part in parts_of(source.read):
        messages += (tail + part).count(_ARMOR)
        if messages > 1:
            message = Message(
                "This file holds several PGP messages, one after another.", "Send each as a file of its own."
            )
            raise refusal(FileCode.NOT_ONE_FILE, message)
        tail = part[1 - len(_ARMOR) :]
        yield part


def _exchange(source: Source, child: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Feed the child and give what it writes, all on the caller's thread."""
    assert child.stdin
    assert child.stdout
    os.set_blocking(child.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ)
        while True:
            for ready, _ in selector.select():
                if ready.fileobj is child.stdout:
                    if not (part := child.stdout.read(limits.MIB)):
                        return
                    yield part
                elif not _feed(source, ready.fd):
                    selector.unregister(child.stdin)
                    child.stdin.close()


def _feed(source: Source, pipe: int) -> bool:
    """Write what the pipe has room for. False once there is no more, or the child takes no more."""
    data = source.peek(1 << 16)
    try:
        source.drop(os.write(pipe, data))
    except BrokenPipeError:
        return False
    return bool(data)
