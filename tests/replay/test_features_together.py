"""`undo`, `reload` and late files, with each way of reading a file and each kind of key."""

import io

import fastavro
import pytest

from tests.replay.support import PAIR, UPSERT, change, values

AVRO = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}, {"name": "v", "type": "string"}]}
FIXED = [{"name": "id", "type": "INTEGER", "at": "1-3"}, {"name": "v", "type": "STRING", "at": "4-9"}]


def csv(template="{},{}\n", header="id,v\n"):
    return lambda rows: header + "".join(template.format(*row) for row in rows)


def avro(rows):
    stream = io.BytesIO()
    fastavro.writer(stream, AVRO, [{"id": key, "v": value} for key, value in rows])
    return stream.getvalue()


def xml(rows):
    return "<all>" + "".join(f"<r><id>{key}</id><v>{value}</v></r>" for key, value in rows) + "</all>"


def by_variant(rows):
    is_early = rows[0][1] == "19"
    return (csv("{}~{}\n", "key~v\n") if is_early else csv())(rows)


EARLY = {"until": "2026-08-19", "delimiter": "~", "columns": {"id": {"source": "key"}}}
# By feed: the files' extension, the settings, and how rows are written.
FEEDS = {
    "avro": ("avro", {}, avro),
    "xml": ("xml", {"records": "r"}, xml),
    "fixed": ("txt", {"format": "fixed", "scheme": FIXED}, csv("{:03}{:6}\n", "")),
    "time": ("csv", {"scheme": "id:TIME, v:STRING"}, csv("10:00:00.00000{},{}\n")),
    "datetime": ("csv", {"scheme": "id:DATETIME, v:STRING"}, csv("2026-03-29 02:30:00.00000{},{}\n")),
    "variants": ("csv", {"variants": [EARLY]}, by_variant),
    "companions": ("csv", {"wait_for": "done", "control": {"file": "{stem}.ctl", "pattern": r"(?P<rows>\d+)"}}, csv()),
}
KEYS = {19: (1, 2, 3), 20: (2, 3), 21: (3, 4)}


@pytest.mark.parametrize("strategy", [UPSERT, pytest.param({}, marks=pytest.mark.slow)], ids=["upsert", "append"])
@pytest.mark.parametrize("feed", FEEDS)
def test_a_feed_is_placed_undone_and_reloaded(world, feed, strategy):
    extension, settings, write = FEEDS[feed]
    settings = {"scheme": PAIR, "file_name": f"{{yyyyMMdd}}/t.{extension}", **strategy, **settings}
    world.one(**settings)
    deliveries = {}
    for day in (19, 21, 20):
        world.later(minutes=5)
        world.drop(f"202608{day}/t.{extension}", write([(key, str(day)) for key in KEYS[day]]))
        if feed == "companions":
            world.drop(f"202608{day}/t.ctl", str(len(KEYS[day])))
            world.drop(f"202608{day}/done", "")
        (result,) = world.run().files
        deliveries[day] = result.delivery
        if strategy and day == 20:
            assert world.cli("retry", result.moved_to, "--force").exit_code == 0

    def wanted(*days):
        rows = sorted((key, str(day)) for day in days for key in KEYS[day])
        return [value for _, value in (dict(rows).items() if strategy else rows)]

    assert values(world) == wanted(19, 20, 21)
    change(world, "undo", deliveries[21])
    assert values(world) == wanted(19, 20)
    world.one(**settings, derive={"twice": "CONCAT(v, v)"})
    change(world, "reload", "t")
    assert values(world) == wanted(19, 20)
    change(world, "undo", f"20260820/t.{extension}")
    assert (values(world), world.json("status")["t"]["problems"]) == (wanted(19), [])
