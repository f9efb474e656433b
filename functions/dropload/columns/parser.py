"""What the parser of every column type has in common."""

import json
import re
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from dropload.columns.arrays import Bytes, Mask, booleans_of, only
from dropload.columns.codes import ValueCode
from dropload.columns.flags import Signs
from dropload.core.problems import Message, column_edit, setting_edit

CODES: tuple[ValueCode | None, ...] = (None, *ValueCode)
FAULT = {code: np.uint8(CODES.index(code)) for code in ValueCode}

# What exports write for no value: dashes and dots, a spreadsheet's errors, MySQL's zero date, and some words.
NO_VALUE = (
    r"[-–—.…:?*/_]{1,4}|#[A-Z/0]{2,7}[!?]?|0000-00-00(?: 00:00:00)?|\\N"
    r"|(?i:\(?(?:null|none|nil|nan|nat|blank|empty|missing|unknown|undefined|n[./]?[adv]\.?|k\. ?a\.)\)?|<(?:na|null)>)"
)
_NO_VALUE = re.compile(NO_VALUE)


class Parsed(Struct, frozen=True):
    values: pa.Array  # NULL where there is a fault
    faults: Bytes  # for each row, an index into CODES
    signs: Signs = field(default_factory=dict)

    @classmethod
    def clean(cls, values: pa.Array, signs: Signs | None = None) -> "Parsed":
        return cls(values, np.zeros(len(values), np.uint8), signs or {})

    def refusing(self, rows: Mask, code: ValueCode) -> "Parsed":
        """Return a copy with this fault in those of the rows that have none yet."""
        if not rows.any():
            return self
        faults = np.where(rows & (self.faults == 0), FAULT[code], self.faults)
        return Parsed(only(self.values, ~rows), faults, self.signs)

    def filled(self, rows: Mask, part: "Parsed") -> "Parsed":
        """Return a copy with the rows, NULL so far, taken from `part`, which holds just those."""
        if rows.all():
            return part
        places = np.flatnonzero(rows)
        faults = self.faults.copy()
        faults[places] = part.faults
        values = self.values
        if pa.types.is_nested(values.type):  # which `replace_with_mask` does not take
            sources = np.arange(len(rows))
            sources[places] = len(rows) + np.arange(len(places))
            values = pa.concat_arrays([values, part.values]).take(sources)
        elif part.values.null_count < len(places):
            values = pc.replace_with_mask(values, booleans_of(rows), part.values)
        signs = dict(self.signs)
        for sign, shown in part.signs.items():
            signs[sign] = signs[sign].copy() if sign in signs else np.zeros(len(rows), np.bool_)
            signs[sign][places] |= shown
        return Parsed(values, faults, signs)

    def slice(self, rows: slice) -> "Parsed":
        return Parsed(self.values[rows], self.faults[rows], {sign: shown[rows] for sign, shown in self.signs.items()})


class Advice(NamedTuple):
    message: Message  # It repeats neither the column nor the value.
    summary: str  # continues "4,210 values in `born` ..."


def setting(name: str, value: object) -> str:
    """Return a remedy's words for a setting and the value that it needs, as the config spells them."""
    return f"`{name}` set to {json.dumps(value, ensure_ascii=False)}"


def or_another_type(text: str) -> Message:
    """Return the operator's remedy for a text that is nothing like its column's type."""
    if _NO_VALUE.fullmatch(text):
        quoted = json.dumps(text, ensure_ascii=False)
        return Message(
            for_operator=f"If it stands for no value, have {quoted} added to `null_values`.",
            edits=setting_edit("null_values", text, adds=True),
        )
    return Message(
        for_operator="If the column may hold any text, have it declared as STRING.", edits=column_edit("type", "STRING")
    )


class Parser(ABC):
    def quick(self, texts: pa.Array) -> Parsed | None:
        """Take a fast path over untrimmed texts. What it leaves NULL goes to `parse`; it finds no faults."""
        return None

    @abstractmethod
    def parse(self, texts: pa.Array) -> Parsed:
        """Take the general path, over trimmed texts with no NULL among them."""

    @abstractmethod
    def advise(self, text: str, code: ValueCode) -> Advice:
        """Say why `parse` refused the text, and what to do."""
