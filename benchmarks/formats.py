"""Time `check` on each format against a library that only reads the file: python -m benchmarks.formats [FORMAT...]"""

import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.commands import command, site
from benchmarks.measure import Contender, peers_python, print_race, race, run_cases
from benchmarks.shapes import SHAPES
from benchmarks.write_format import WIDTHS

PLAIN = SHAPES["plain CSV"]
_LXML = """
import sys
from lxml import etree
for _, row in etree.iterparse(sys.argv[1], tag="row"):
    values = {cell.tag: cell.text for cell in row}
    row.clear()
    while row.getprevious() is not None:
        del row.getparent()[0]
"""
_FASTAVRO = "import fastavro, sys\nfor row in fastavro.reader(open(sys.argv[1], 'rb')): pass"
_XLRD = """
import sys, xlrd
sheet = xlrd.open_workbook(sys.argv[1]).sheet_by_index(0)
columns = [sheet.col_values(place) for place in range(sheet.ncols)]
"""
_FASTEXCEL = "import fastexcel, sys; fastexcel.read_excel(sys.argv[1]).load_sheet(0).to_arrow()"
_PANDAS = f"import pandas, sys; pandas.read_fwf(sys.argv[1], widths={WIDTHS}, header=None)"


@dataclass(frozen=True)
class Format:
    """The first rows of the plain CSV in another format, and the program with which a library reads them."""

    file: str
    rows: int
    library: str
    program: str

    def made(self) -> Path:
        path = PLAIN.made().with_name(self.file)
        if not path.exists():
            writer = [sys.executable, "-m", "benchmarks.write_format"]
            subprocess.run([*writer, PLAIN.made(), str(self.rows), path], check=True)
        return path


FORMATS = {
    "xml": Format("rows.xml", 300_000, "lxml", _LXML),
    "avro": Format("rows.avro", 500_000, "fastavro", _FASTAVRO),
    "xls": Format("rows.xls", 65_000, "xlrd", _XLRD),
    "xlsx": Format("rows.xlsx", 200_000, "fastexcel", _FASTEXCEL),
    "fixed": Format("rows.txt", 300_000, "pandas", _PANDAS),
}


def against_library(name: str, scratch: Path) -> None:
    given, integration = FORMATS[name], PLAIN.integration() | {"format": name}
    if name == "fixed":
        for place, column in enumerate(integration["scheme"]):
            column["at"] = f"{sum(WIDTHS[:place]) + 1}-{sum(WIDTHS[: place + 1])}"
    site(scratch, integration)
    python = peers_python() if given.library == "pandas" else sys.executable
    contenders = {
        given.library: Contender([python, "-c", given.program, given.made()]),
        "`dropload check`": Contender(command(scratch, "check", given.made())),
    }
    print_race(f"{name}: {given.rows:,} rows", race(contenders), given.library)


if __name__ == "__main__":
    run_cases({name: partial(against_library, name) for name in FORMATS})
