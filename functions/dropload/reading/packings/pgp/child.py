"""The program that decrypts standard input to standard output. If it fails, its last word on standard error says why.

The library's own words are never passed on, since they can quote the key or the file.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from pysequoia import Policy, PyDecryptor, Tsk, decrypt_file
from pysequoia.packet import Packet, PacketPile, Tag

_OUTCOMES = {"No key to decrypt": "no-key", "Policy rejected": "weak", "Malformed Message": "malformed"}


def main() -> None:
    key, passphrase = os.environ["DROPLOAD_CHILD_PGP_KEY"], os.environ["DROPLOAD_CHILD_PGP_PASSPHRASE"]
    policy = Policy.from_sequoia_config_file(Path(__file__).with_name("policy.toml"))
    # A secret that was stored from a file or by `echo` ends in a line break.
    passwords = [spelling for spelling in dict.fromkeys([passphrase, passphrase.rstrip("\r\n")]) if spelling]
    decryptor = _decryptor(key, passwords, policy) if key else None
    try:
        decrypt_file("/dev/stdin", "/dev/stdout", decryptor, passwords=passwords, policy=policy)
    except BaseException as error:  # a panic in the library is no Exception
        if isinstance(error, KeyboardInterrupt | MemoryError):
            raise
        sys.exit(next((outcome for words, outcome in _OUTCOMES.items() if words in str(error)), "altered"))


def _decryptor(key: str, passwords: list[str], policy: Policy) -> PyDecryptor:
    try:
        secret_key = _addressed(Tsk.split_bytes(key.encode(), policy), policy)
        return secret_key.decryptor()
    except (RuntimeError, IndexError) as error:
        if "material is encrypted" not in str(error):
            sys.exit("bad-key")
    for password in passwords:
        with suppress(RuntimeError):
            return secret_key.decryptor(password)
    sys.exit("locked")


def _addressed(keys: list[Tsk], policy: Policy) -> Tsk:
    """Return the key with only the subkey that the message names, if it names one.

    The library tries none but the first.
    """
    start = bytes.fromhex(os.environ["DROPLOAD_CHILD_START"])
    for key in keys:
        groups: list[list[Packet]] = [[]]  # the primary key, then each subkey, with their signatures
        for packet in PacketPile.from_bytes(bytes(key)):
            if packet.tag in (Tag.SecretSubkey, Tag.PublicSubkey):
                groups.append([])
            groups[-1].append(packet)
        for group in groups:
            if bytes.fromhex(group[0].key_id or "") in start:
                return Tsk.from_packets(group if group is groups[0] else groups[0] + group, policy)
    return keys[0]


if __name__ == "__main__":
    main()
