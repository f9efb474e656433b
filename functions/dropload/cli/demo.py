import json
import os
import shlex
from email import message_from_bytes, policy
from itertools import count
from pathlib import Path

import click

from dropload.app.run import run_once
from dropload.app.wiring import deploy
from dropload.cli.options import common_options
from dropload.cli.output import print_rows, say
from dropload.cli.reports import show
from dropload.cli.undo import show_change
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError

_CONFIG = {
    "integrations": {
        "orders": {
            "file_name": "orders*.csv",
            "scheme": "id:INTEGER, product:STRING, price:NUMERIC, ordered:DATE",
            "date_format": "dd/MM/yyyy",
            "notify": ["data@example.com"],
        }
    }
}
_DROPS = {
    "orders_north.csv": 'id,product,price,ordered\n1,Kettle,24.90,18/04/2026\n2,"Mug, large",6.50,19/04/2026\n',
    "orders_south.csv": "Weekly export\n\nProduct;ID;Ordered;Price\nTeapot;3;20/04/2026;31,5\n",
    "orders_west.csv": "id,product,price,ordered\n4,Tray,12.00,04/21/2026\nfive,Spoon,1.20,22/04/2026\n",
}


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@common_options
def demo(folder: Path | None, config_path: str, clock: Clock) -> None:
    """Run a worked example in a fresh folder (./dropload-demo, or FOLDER)."""
    from dropload.app import replay
    from dropload.replay.table import Options

    folder = _set_up(folder or _free_folder(), clock)
    deployment = deploy(str(folder / "dropload.json"), clock)

    _heading(f"1. One integration, in {folder / 'dropload.json'}")
    say(json.dumps(_CONFIG["integrations"], indent=2))
    _heading("2. Three files are dropped: a clean one, a spreadsheet's export and a wrong one")
    for name, content in _DROPS.items():
        say(f"{name}\n" + "".join(f"    {line}\n" for line in content.splitlines()).rstrip())
    _heading("3. dropload run")
    show(run_once(deployment), details=False)
    _heading("4. The table")
    print_rows(deployment.warehouse.query("SELECT * FROM orders ORDER BY id"))
    _heading("5. The bucket")
    for shelf in ("Uploaded/", "Failed/"):
        for stored in deployment.bucket.under(shelf):
            say(stored.name)
    for path in (folder / "outbox").glob("*.eml"):
        message = message_from_bytes(path.read_bytes(), policy=policy.default)
        _heading(f"6. The email, in {path}")
        say(f"To: {message['To']}\nSubject: {message['Subject']}\n")
        if body := message.get_body(("plain",)):
            say("\n".join(body.get_content().splitlines()))
    _heading("7. The south's file was last week's: dropload undo orders_south.csv")
    for change in replay.undo(deployment, "orders_south.csv", Options()):
        show_change(change, dry_run=False)
    print_rows(deployment.warehouse.query("SELECT * FROM orders ORDER BY id"))
    _heading("Your turn")
    say(f"Mend the file in {folder / 'bucket' / 'Failed'}, then run:")
    say(f"dropload retry -c {shlex.quote(str(folder / 'dropload.json'))}")


def _free_folder() -> Path:
    folders = (Path(f"dropload-demo-{number}" if number > 1 else "dropload-demo") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _set_up(folder: Path, clock: Clock) -> Path:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise ConfigError(f"{folder} is not empty. Name a new folder.")
        (folder / "bucket").mkdir(parents=True)
    except OSError as error:
        raise ConfigError(f"Cannot make {folder}: {error.strerror}.") from None
    (folder / "dropload.json").write_text(json.dumps(_CONFIG, indent=2) + "\n", encoding="utf-8")
    uploaded = clock().timestamp() - 2  # a file written this very second would be waited for
    for name, content in _DROPS.items():
        (folder / "bucket" / name).write_text(content, encoding="utf-8")
        os.utime(folder / "bucket" / name, (uploaded, uploaded))
    return folder


def _heading(text: str) -> None:
    say(f"\n{text}", bold=True, colour="cyan")
