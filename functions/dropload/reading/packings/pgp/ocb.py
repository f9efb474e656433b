"""GnuPG's OCB mode, which is no part of the OpenPGP standard and which the library cannot decrypt.

GnuPG 2.3 and later make keys that ask for it, and senders' programs then comply.
"""

from collections.abc import Iterator
from contextlib import suppress

KEY_REMEDY = (
    "Run `gpg --edit-key KEY 'setpref AES256 AES SHA512 SHA256 ZLIB ZIP Uncompressed' save` and answer y. Then "
    "export the private key again for `pgp_key`, and the public key, which every sender must import again."
)

_SESSION_KEY_OR_MARKER = (1, 3, 10)
_OCB_DATA = 20
_FEATURES = 30
_TAKES_OCB = 2
_CREATED = 2


def is_ocb_message(start: bytes) -> bool:
    """Return whether the packet after those that name the recipients holds OCB data. `start` has no armor."""
    at = 0
    with suppress(IndexError):
        while True:
            is_new_format = start[at] & 0x40
            tag = start[at] & 0x3F if is_new_format else start[at] >> 2 & 0x0F
            if tag not in _SESSION_KEY_OR_MARKER:
                return tag == _OCB_DATA
            if is_new_format:
                length, at = _length(start, at + 1)
            else:
                size = 1 << (start[at] & 3)
                length, at = int.from_bytes(start[at + 1 : at + 1 + size]), at + 1 + size
            at += length
    return False


def asks_for_ocb(keys: str) -> bool:
    """Return whether the newest statement of features in any of the keys names OCB. False for what is no key."""
    from pysequoia.packet import PacketPile, Tag

    newest: list[tuple[bytes, bool]] = []  # For each key, when its features were stated and what they say.
    with suppress(RuntimeError, IndexError):
        for armored in keys.split("-----BEGIN PGP")[1:]:
            for packet in PacketPile.from_bytes(f"-----BEGIN PGP{armored}".encode()):
                if packet.tag in (Tag.SecretKey, Tag.PublicKey):
                    newest.append((b"", False))
                stated = dict(_subpackets(packet.body)) if packet.tag == Tag.Signature else {}
                if _FEATURES in stated and stated.get(_CREATED, b"") >= newest[-1][0]:
                    newest[-1] = stated.get(_CREATED, b""), bool(stated[_FEATURES][0] & _TAKES_OCB)
    return any(asks for _, asks in newest)


def _subpackets(signature: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the content of each signed subpacket, of the versions that GnuPG writes."""
    at, end = 6, 6 + int.from_bytes(signature[4:6])
    while signature[0] in (4, 5) and at < end:
        length, at = _length(signature, at)
        yield signature[at] & 0x7F, signature[at + 1 : at + length]
        at += length


def _length(data: bytes, at: int) -> tuple[int, int]:
    """Return a length of one, two or five bytes, and the place after it."""
    if data[at] < 192:
        return data[at], at + 1
    if data[at] < 255:
        return (data[at] - 192 << 8) + data[at + 1] + 192, at + 2
    return int.from_bytes(data[at + 1 : at + 5]), at + 5
