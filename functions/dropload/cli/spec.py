"""The `spec` command."""

from collections.abc import Sequence
from pathlib import Path

import click

from dropload.app.check import with_stand_ins
from dropload.app.spec.sample import SampleFile
from dropload.app.spec.text import spec_of
from dropload.app.wiring import checked_config, read_config
from dropload.cli.options import common_options
from dropload.core.clock import Clock


@click.command()
@click.argument("name")
@click.option(
    "--save",
    "folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the sample's files to this folder.",
)
@common_options
def spec(name: str, folder: Path | None, config_path: str, clock: Clock) -> None:
    """Print what the sender of NAME's files needs: their name, deadline, columns and rules, and a made-up sample.

    It names no setting, table or secret, and needs no secret. A sample is shown only if it passes as a run reads it.
    """
    written, config_folder = read_config(config_path)
    config = checked_config(with_stand_ins(written), config_folder)
    found = spec_of(config, name, clock())
    if folder and folder.resolve().is_relative_to(config.bucket):
        raise click.UsageError("That folder is in the bucket, where a run would load the made-up rows.")
    click.echo(found.text, nl=False)
    if folder:
        _save(found.sample, folder)


def _save(sample: Sequence[SampleFile], folder: Path) -> None:
    if not sample:
        raise click.ClickException("There is no sample to save.")
    if taken := next((file.name for file in sample if (folder / file.name).exists()), None):
        raise click.ClickException(f"{folder / taken} exists already. Choose another folder.")
    try:
        for file in sample:
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / file.name).write_bytes(file.content)
    except OSError as error:
        raise click.ClickException(f"The sample could not be saved: {error}") from None
