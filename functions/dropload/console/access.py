"""Who may look at the console, and who may act. A request that no gate admits sees nothing."""

import secrets
from dataclasses import dataclass
from typing import Protocol

from flask import Flask, abort, g, redirect, request, session
from flask_wtf.csrf import CSRFProtect  # type: ignore[import-untyped]
from werkzeug.wrappers import Response

_FORM_LIFETIME_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Visitor:
    """Whoever has made this request."""

    name: str | None
    may_act: bool


class Gate(Protocol):
    def configure(self, app: Flask) -> None:
        """Give the application the key and the settings of its session cookie."""

    def admit(self) -> Visitor | Response:
        """Return who has made the request, or the response that they get instead of the page."""


class LookOnly:
    """Lets everyone look, and nobody act."""

    def configure(self, app: Flask) -> None:
        """Set no key, since there is no session."""

    def admit(self) -> Visitor:
        return Visitor(None, may_act=False)


class SecretLink:
    """Lets in whoever has opened the link that holds `token`. Links and cookies end with the process."""

    def __init__(self, actor: str, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        self._actor, self._port = actor, port

    def configure(self, app: Flask) -> None:
        app.secret_key = secrets.token_bytes(32)
        # Browsers share cookies between ports, so two consoles would otherwise sign each other out.
        app.config.update(SESSION_COOKIE_NAME=f"dropload-{self._port}", SESSION_COOKIE_SAMESITE="Strict")

    def admit(self) -> Visitor | Response:
        if secrets.compare_digest(request.args.get("token", "").encode(), self.token.encode()):
            session["admitted"] = True
            return redirect("/", 303)  # This takes the secret out of the address bar.
        if session.get("admitted"):
            return Visitor(self._actor, may_act=True)
        return turned_away("Open the link that `dropload ui --actions` printed when it started.")


def turned_away(reason: str, status: int = 403) -> Response:
    """Answer in plain text, since even the frame of a page names what is in the config."""
    return Response(f"{reason}\n", status, mimetype="text/plain")


def current_visitor() -> Visitor:
    visitor: Visitor = g.get("visitor", Visitor(None, may_act=False))
    return visitor


def guard(app: Flask, gate: Gate) -> None:
    """Put every request through the gate, and then every form through the check against forgery."""
    gate.configure(app)

    @app.before_request
    def admit() -> Response | None:
        visitor = gate.admit()
        if not isinstance(visitor, Visitor):
            return visitor
        g.visitor = visitor
        would_write = request.url_rule is not None and request.method not in ("GET", "HEAD", "OPTIONS")
        if (would_write or request.blueprint == "actions") and not visitor.may_act:
            if visitor.name:
                abort(403, f"{visitor.name} may look, but is not one of the console's operators.")
            abort(403, "This console only looks. Start it with `dropload ui --actions` to act.")
        return None

    @app.context_processor
    def visitor_details() -> dict[str, object]:
        visitor = current_visitor()
        return {"may_act": visitor.may_act, "actor": visitor.name}

    if app.secret_key:
        # The strict check needs a Referer header, which the console tells browsers not to send.
        app.config.update(WTF_CSRF_SSL_STRICT=False, WTF_CSRF_TIME_LIMIT=_FORM_LIFETIME_SECONDS)
        CSRFProtect(app)
