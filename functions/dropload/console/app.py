"""The Flask application: what every request and every page has in common."""

from collections.abc import Collection
from typing import Any

from flask import Flask, Response, render_template, request
from flask_wtf.csrf import CSRFError  # type: ignore[import-untyped]
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, SecurityError

from dropload.console import actions, applications, file_page, files, formats, jobs, loads
from dropload.console.access import Gate, LookOnly, guard
from dropload.console.site import Site
from dropload.console.worker import ActionStarter
from dropload.core.errors import ConfigError, Outage, QueryError

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(
    site: Site, other_hosts: Collection[str] = (), *, gate: Gate | None = None, worker: ActionStarter | None = None
) -> Flask:
    """Build the console. Without a `gate` it only looks, and a gate that lets anyone act needs a `worker`."""
    app = Flask(__name__)
    app.extensions["dropload"] = site
    app.extensions["dropload.worker"] = worker
    app.config["MAX_CONTENT_LENGTH"] = actions.LARGEST_REQUEST
    # A page elsewhere can point its own name at 127.0.0.1, but cannot change the Host that the browser sends.
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost", *other_hosts]
    app.jinja_options = {
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
        "finalize": formats.shown,
    }
    app.jinja_env.filters.update(formats.FILTERS)
    guard(app, gate or LookOnly())
    for section in (actions, file_page, loads, files, jobs, applications):
        app.register_blueprint(section.pages)

    @app.context_processor
    def frame() -> dict[str, Any]:
        try:
            deployment = site.deployment
        except (ConfigError, Outage):  # the page that says so needs its frame
            return {"application_names": [], "zone": None}
        config = deployment.config
        names = config.application_names
        return {"application_names": names, "zone": config.timezone, "now": deployment.clock()}

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response

    app.register_error_handler(SecurityError, _refuse_host)
    for kind in (HTTPException, ConfigError, Outage, QueryError):
        app.register_error_handler(kind, _explain)
    return app


def _refuse_host(error: Exception) -> Response:
    text = "The console does not answer to this host name. Behind a proxy, name it with `dropload ui --allow-host`.\n"
    return Response(text, 400, mimetype="text/plain")


def _explain(error: Exception) -> tuple[str, int]:
    message: str | None
    if isinstance(error, CSRFError):
        title, message, status = (
            "This form has expired",
            "Nothing was done. Open its page again, and send it from there.",
            400,
        )
    elif isinstance(error, RequestEntityTooLarge):
        title, message, status = "The file is too large", actions.TOO_LARGE, 413
    elif isinstance(error, HTTPException):
        title, message, status = error.name.capitalize(), error.description, error.code or 500
    elif isinstance(error, ConfigError):
        title, message, status = "The config needs attention", str(error), 500
    else:
        title, message, status = "This cannot be read just now", str(error), 503
    return render_template("error.html", title=title, message=message), status
