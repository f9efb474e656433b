"""Why a drop may not take its place in the order. The codes of the other guards are in `shaping/codes.py`."""

from dropload.core.problems import Code


class OrderCode(Code):
    OUT_OF_ORDER = (
        "out-of-order",
        "The table already holds a newer file, whose rows this one could overwrite. Drop a fresh copy, or run "
        "`dropload retry --force`.",
    )
