import click

from dropload.app.wiring import deploy, load_config
from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, print_table, say
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage, did_you_mean
from dropload.core.text import counted
from dropload.sources import positions
from dropload.sources.connecting import open_site
from dropload.sources.discovery import propose
from dropload.sources.settings import connection_named, connections_of


@click.group()
def connections() -> None:
    """Try the connections to databases and APIs, and see what they hold."""


@connections.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@common_options
@json_option
def test(names: tuple[str, ...], config_path: str, clock: Clock, as_json: bool) -> None:
    """Log in to each connection, or to those named. Exits with 1 if any fails."""
    config = load_config(config_path)
    results = {}
    for connection in [connection_named(config, name) for name in names or connections_of(config)]:
        try:
            with open_site(config, connection) as site:
                status, detail = "ok", site.test()
        except (Outage, ConfigError) as error:
            status, detail = "failed", str(error)
        results[connection.name] = {"type": connection.kind.value, "status": status, "detail": detail}
    if as_json:
        print_json(results)
    elif results:
        print_table(
            ("connection", "type", "status", "detail"), [(name, *result.values()) for name, result in results.items()]
        )
    else:
        say("The config has no connections.")
    click.get_current_context().exit(int(any(result["status"] != "ok" for result in results.values())))


@connections.command()
@click.argument("name")
@click.argument("picked", metavar="[OBJECT]...", nargs=-1)
@common_options
@json_option
def discover(name: str, picked: tuple[str, ...], config_path: str, clock: Clock, as_json: bool) -> None:
    """List a connection's tables or objects. Name some to get an integration for each, as JSON for the config."""
    config = load_config(config_path)
    connection = connection_named(config, name)
    with open_site(config, connection) as site:
        objects = site.objects()
        if unknown := [object_name for object_name in picked if object_name not in objects]:
            raise ConfigError(f"'{name}' has no '{unknown[0]}'.{did_you_mean(unknown[0], objects)}")
        proposals = dict(propose(config, connection, site, object_name) for object_name in picked)
    if picked:
        print_json({"integrations": proposals})
    elif as_json:
        print_json(objects)
    else:
        say("\n".join(objects) or f"'{name}' has nothing that this login can see.")


@connections.command("catch-up")
@click.argument("integration")
@common_options
def catch_up(integration: str, config_path: str, clock: Clock) -> None:
    """Have the next run load the rows that a source committed too late, with no row doubled."""
    if late := positions.catch_up(deploy(config_path, clock), integration):
        say(f"The next run reads {counted(late, 'late row')} of '{integration}', and loads none twice.")
    else:
        say(f"The last daily count found no late rows of '{integration}' that are still to be asked for.")
