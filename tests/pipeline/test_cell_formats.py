"""Cell formats from `init` to the table, and across an upgrade."""

import pytest
from click.testing import CliRunner

from dropload.cli import main
from tests.reading.test_cell_formats import EUROS, FRANCS, POUNDS, as_xls, as_xlsx
from tests.replay.support import change, refusal, values

RATES = [{"name": "id", "type": "INTEGER"}, {"name": "rate", "type": "FLOAT", "unit": "%"}]


def rates(number, rate):
    return as_xlsx([["id", "rate"], [number, (rate, "0%")]])


def load_as_an_earlier_release(world, content, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dropload.pipeline.record.READER_VERSION", 2)
        patch.setattr("dropload.reading.formats.xlsx.cells._hundredfold", lambda texts, kind: texts)
        assert world.load(content, name).status == "loaded"


@pytest.mark.parametrize(
    "settings", [{}, {"insert_strategy": "upsert", "key": "id"}, {"insert_strategy": "replace_file"}]
)
def test_a_column_never_has_two_scales(world, settings):
    world.one(RATES, file_name="t*", **settings)
    load_as_an_earlier_release(world, rates(1, 0.72), "t1.xlsx")
    (problem,) = world.load(rates(2, 0.15), "t2.xlsx").errors
    assert (problem.code, values(world)) == ("read-differently", [0.72])
    assert "`dropload reload t`" in problem.for_operator
    assert "`--accept changed-by-others`" in refusal(world, "reload", "t")["for_operator"]
    change(world, "reload", "t", "--accept", "changed-by-others")
    assert world.cli("retry").exit_code == 0
    world.run()
    assert values(world) == [72, 15]


@pytest.mark.parametrize(
    ("earlier", "name", "settings", "wanted"),
    [
        ("id,rate\n1,72%\n", "t1.csv", {}, [72, 15]),
        (rates(1, 0.72), "t1.xlsx", {"insert_strategy": "replace"}, [15]),
        (rates(1, 0.72), "t2.xlsx", {"insert_strategy": "replace_file"}, [15]),
        (rates(1, 0.72), "t1.xlsx", {"scheme": "id:INTEGER, rate:FLOAT"}, [0.72, 0.15]),
    ],
    ids=["CSV", "replaced", "replaced by name", "no unit"],
)
def test_a_file_loads_where_no_older_scale_stays(world, earlier, name, settings, wanted):
    world.one(**{"scheme": RATES, "file_name": "t*", **settings})
    load_as_an_earlier_release(world, earlier, name)
    assert world.load(rates(2, 0.15), "t2.xlsx").status == "loaded"
    assert values(world) == wanted


@pytest.mark.parametrize(("name", "write"), [("t.xlsx", as_xlsx), ("t.xls", as_xls)])
def test_init_proposes_what_the_formats_show(world, name, write):
    rows = [
        ["region", "code", "rate", "cost", "fee", "mixed"],
        ["North", (2134, "00000"), (0.72, "0%"), (1.5, EUROS), (2, FRANCS), (1, EUROS)],
        [None, (90210, "00000"), "15%", (3, EUROS), (4, FRANCS), (2, POUNDS)],
    ]
    content = write(rows, ["A2:A3"])
    (world.root / name).write_bytes(content)
    arguments = ["init", str(world.root / name), "-c", str(world.config_path)]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert world.load(content, name).status == "loaded"
    assert [row[:6] for row in world.rows()] == [
        ("North", "02134", 72, 1.5, 2, "€1.00"),
        ("North", "90210", 15, 3, 4, "£2.00"),
    ]


@pytest.mark.parametrize(("number_format", "status"), [("00000", "loaded"), ("0####", "failed"), ("0.00", "failed")])
def test_a_key_never_has_two_spellings(world, number_format, status):
    world.one("code:STRING, n:INTEGER", file_name="t*", insert_strategy="upsert", key="code")
    load_as_an_earlier_release(world, as_xlsx([["code", "n"], [2134, 1]]), "t1.xlsx")
    assert world.load(as_xlsx([["code", "n"], [(2134, number_format), 2]]), "t2.xlsx").status == status
