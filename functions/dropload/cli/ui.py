import logging
import socket
from functools import partial

import click

from dropload.app.wiring import deploy, deploy_without_mail
from dropload.cli.options import actor, common_options
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, needs_extra

_LOOPBACK = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free port.")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="A proxy's host name to answer to as well.")
@click.option("--open", "open_browser", is_flag=True, help="Open it in a browser.")
@click.option("--actions", is_flag=True, help="Let whoever has the printed link retry, mend, dismiss and undo files.")
@common_options
def ui(port: int, hosts: tuple[str, ...], open_browser: bool, actions: bool, config_path: str, clock: Clock) -> None:
    """Serve the web console on 127.0.0.1 until Ctrl-C.

    Without --actions it only looks, and has no sign-in. With it, only the secret link that it prints lets anyone in.
    """
    if actions and hosts:
        raise click.UsageError(
            "--actions cannot be used with --allow-host, since everyone behind the proxy would act under your name. "
            "To let colleagues act, deploy the console behind Identity-Aware Proxy: see docs/console.md."
        )
    with needs_extra("ui", "The console"):
        from werkzeug.serving import make_server

        from dropload.console.access import SecretLink
        from dropload.console.app import create_app
    from dropload.console.site import Site
    from dropload.console.worker import ActionStarter

    site = Site(partial(deploy_without_mail, config_path, clock), config_path)
    worker = ActionStarter(partial(deploy, config_path, clock), config_path) if actions else None
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # Its lines would hold searches and the secret link.
    with listener:
        port = listener.getsockname()[1]
        link = SecretLink(actor(), port) if actions else None
        app = create_app(site, hosts, gate=link, worker=worker)
        server = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        address = f"http://{_LOOPBACK}:{port}/" + (f"?token={link.token}" if link else "")
        click.echo(f"The console is at {address} Press Ctrl-C to stop.")
        if link:
            click.echo("Whoever has that link can change tables in your name, so keep it to yourself.")
        if open_browser:
            click.launch(address)
        server.serve_forever()
