"""FARM_FINGERPRINT, which is FarmHash's Fingerprint64, in arithmetic on 64-bit words held in UHUGEINTs."""

from dropload.sql.duckdb.numbers import signed
from dropload.sql.duckdb.text import in_steps, let

_K0, _K1, _K2 = (f"{constant}::UHUGEINT" for constant in (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_MASK = f"{2**64 - 1}::UHUGEINT"
_STATE = ("_x", "_y", "_z", "_v1", "_v2", "_w1", "_w2", "_mul")
_LENGTH = "CAST(_size AS UHUGEINT)"


def fingerprint(blob: str) -> str:
    by_length = (
        f"CASE WHEN _size = 0 THEN {_K2} WHEN _size < 4 THEN {_up_to_3()} WHEN _size < 8 THEN {_up_to_7()} "
        f"WHEN _size <= 16 THEN {_up_to_16()} WHEN _size <= 64 THEN {_up_to_64()} "
        f"WHEN _size > 64 THEN {_in_blocks()} END"
    )
    word = in_steps(by_length, _hex=f"hex({blob})", _size="strlen(_hex) // 2", _mul=_sum(_K2, _LENGTH, _LENGTH))
    return signed(f"CAST({word} AS HUGEINT)")


def _read(offset: int | str, size: int = 8) -> str:
    """Read `size` bytes at an offset as a little-endian word."""
    digits = f"substr(_hex, 2 * ({offset}) + 1, {2 * size})"
    swapped = f"regexp_replace({digits}, '{'(..)' * size}', '{''.join(_group(n) for n in range(size, 0, -1))}')"
    return f"CAST(CAST('0x' || {swapped} AS UBIGINT) AS UHUGEINT)"


def _group(number: int) -> str:
    return f"\\{number}"


def _sum(*words: str) -> str:
    return f"(({' + '.join(words)}) & {_MASK})"


def _product(word: str, factor: str | int = "_mul") -> str:
    return f"(({word} * CAST({factor} AS UHUGEINT)) & {_MASK})"


def _rotated(word: str, bits: int) -> str:
    """Rotate a word to the right, by putting it twice side by side and shifting."""
    return f"((({word} * {2**64 + 1}::UHUGEINT) >> {bits}::UHUGEINT) & {_MASK})"


def _mixed(word: str) -> str:
    return let("xor(_word, _word >> 47::UHUGEINT)", _word=word)


def _combined(first: str, second: str) -> str:
    inner = _mixed(_product(f"xor({first}, _second)"))
    return let(_product(_mixed(_product(f"xor(_second, {inner})"))), _second=second)


def _up_to_3() -> str:
    low = _sum(_read(0, 1), _product(_read("_size // 2", 1), 256))
    high = _sum(_LENGTH, _product(_read("_size - 1", 1), 4))
    return _product(_mixed(f"xor({_product(low, _K2)}, {_product(high, _K0)})"), _K2)


def _up_to_7() -> str:
    return _combined(_sum(_LENGTH, _product(_read(0, 4), 8)), _read("_size - 4", 4))


def _up_to_16() -> str:
    result = _combined(_sum(_product(_rotated("_b", 37)), "_a"), _product(_sum(_rotated("_a", 25), "_b")))
    return let(result, _a=_sum(_read(0), _K2), _b=_read("_size - 8"))


def _up_to_64() -> str:
    def spread(first: str, second: str, third: str, fourth: str) -> str:
        return _sum(_rotated(_sum(first, second), 43), _rotated(third, 30), fourth)

    longer = let(
        _combined(spread("_e", "_f", "_g", "_h"), _sum("_e", _rotated(_sum("_f", "_a"), 18), "_g")),
        _e=_product(_read(16)),
        _f=_read(24),
        _g=_product(_sum("_y", _read("_size - 32"))),
        _h=_product(_sum("_z", _read("_size - 24"))),
    )
    result = in_steps(
        f"IF(_size <= 32, _z, {longer})",
        _y=spread("_a", "_b", "_c", "_d"),
        _z=_combined("_y", _sum("_a", _rotated(_sum("_b", _K2), 18), "_c")),
    )
    return let(
        result,
        _a=_product(_read(0), f"IF(_size <= 32, {_K1}, {_K2})"),
        _b=_read(8),
        _c=_product(_read("_size - 8")),
        _d=_product(_read("_size - 16"), _K2),
    )


def _in_blocks() -> str:
    """Hash a long input: each 64 bytes stir a state, and then the last 64 do so with a multiplier of their own."""
    y = _sum(_product(_K1, 81), "113")
    z = _product(_mixed(_sum(_product(y, _K2), "113")), _K2)
    first = f"[{_sum(_product(_K2, 81), _read(0))}, {y}, {z}, 0, 0, 0, 0, 0]"
    starts = "list_transform(range(0, _size, 64), lambda _at: [CAST(_at AS UHUGEINT)])"
    state = f"list_reduce({starts}, lambda _state, _block: {_stirred()}, {first})"
    low = _sum(_combined("_v1", "_w1"), _product(_mixed("_y"), _K0), "_z")
    return let(let(_combined(low, _sum(_combined("_v2", "_w2"), "_x")), **_unpacked()), _state=state)


def _unpacked() -> dict[str, str]:
    return {name: f"_state[{place}]" for place, name in enumerate(_STATE, 1)}


def _stirred() -> str:
    x, y, z, v1, v2, w1, w2, _ = _unpacked().values()
    is_last = "CAST(_block[1] AS BIGINT) + 64 >= _size"
    raised = _sum(w1, "CAST((_size - 1) & 63 AS UHUGEINT)")
    before = {
        "_at": "least(CAST(_block[1] AS BIGINT), _size - 64)",
        "_by": f"IF({is_last}, {_sum(_K1, _product(f'({z} & 255)', 2))}, {_K1})",
        "_nine": f"IF({is_last}, 9, 1)",
        "_v": f"IF({is_last}, {_sum(v1, raised)}, {v1})",
        "_w": f"IF({is_last}, {_sum(v1, raised, raised)}, {w1})",
    }
    turned = {
        "_nx": f"xor({_product(_rotated(_sum(x, y, '_v', _read('_at + 8')), 37), '_by')}, {_product(w2, '_nine')})",
        "_ny": _sum(
            _product(_rotated(_sum(y, v2, _read("_at + 48")), 42), "_by"), _product("_v", "_nine"), _read("_at + 40")
        ),
        "_nz": _product(_rotated(_sum(z, "_w"), 33), "_by"),
    }
    halves = (
        _weak(0, _product(v2, "_by"), _sum("_nx", "_w")),
        _weak(32, _sum("_nz", w2), _sum("_ny", _read("_at + 16"))),
    )
    return let(let(f"list_concat([_nz, _ny, _nx], {', '.join(halves)}, [_by])", **turned), **before)


def _weak(offset: int, first: str, second: str) -> str:
    """Compute two words from 32 bytes and two seeds."""
    start, one, two, last = (_read(f"_at + {offset + step}") for step in range(0, 32, 8))
    mixed = _sum(_rotated(_sum(second, "_start", "_last"), 21), _rotated(_sum("_start", "_middle"), 44), "_start")
    return let(
        f"[{_sum('_start', '_middle', '_last')}, {mixed}]",
        _start=_sum(first, start),
        _middle=_sum(one, two),
        _last=last,
    )
