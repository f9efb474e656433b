"""The gate behind Google's Identity-Aware Proxy. It believes the proxy's signed header, and no other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import jwt
from flask import Flask, request
from werkzeug.wrappers import Response

from dropload.console.access import Visitor, turned_away
from dropload.core.errors import ConfigError

KEYS_URL = "https://www.gstatic.com/iap/verify/public_key-jwk"
_HEADER = "X-Goog-IAP-JWT-Assertion"
_ISSUER = "https://cloud.google.com/iap"
_CLOCK_SKEW_SECONDS = 30
_SHORTEST_SECRET = 32
_VIEWERS, _OPERATORS = "DROPLOAD_CONSOLE_VIEWERS", "DROPLOAD_CONSOLE_OPERATORS"


@dataclass
class IamMembers:
    """A list of IAM members, in lower case."""

    users: set[str] = field(default_factory=set)
    domains: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.users or self.domains or self.groups)


class IapGate:
    """Takes its settings from the environment, and raises ConfigError if one is missing or wrong."""

    def __init__(self, environment: Mapping[str, str], keys_url: str = KEYS_URL) -> None:
        self._audience = required(environment, "DROPLOAD_CONSOLE_AUDIENCE")
        self._secret = required(environment, "DROPLOAD_CONSOLE_SECRET")
        if len(self._secret) < _SHORTEST_SECRET:
            raise ConfigError(f"DROPLOAD_CONSOLE_SECRET needs at least {_SHORTEST_SECRET} random characters.")
        self._viewers, operators = _members(environment, _VIEWERS), _members(environment, _OPERATORS)
        if operators.groups or operators.domains:
            raise ConfigError(f"{_OPERATORS} takes only users, since the proxy's header names no groups.")
        if not (self._viewers or operators):
            raise ConfigError(f"Nobody could use the console. Set {_VIEWERS} or {_OPERATORS}.")
        self.operators = operators.users
        self._keys = jwt.PyJWKClient(keys_url, timeout=10)

    def configure(self, app: Flask) -> None:
        app.secret_key = self._secret
        app.config.update(
            SESSION_COOKIE_NAME="__Host-dropload",
            SESSION_COOKIE_SECURE=True,
            SESSION_COOKIE_SAMESITE="Lax",  # A link in an email must keep the session of the forms that are open.
            TRUSTED_HOSTS=None,  # The token's audience already proves that the request was meant for this service.
        )

    def admit(self) -> Visitor | Response:
        if not (token := request.headers.get(_HEADER)):
            return turned_away("This console answers only through Identity-Aware Proxy.", 401)
        try:
            claims = jwt.decode(
                token,
                self._keys.get_signing_key_from_jwt(token).key,
                algorithms=["ES256"],
                audience=self._audience,
                issuer=_ISSUER,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iat", "email"]},
            )
        except (jwt.PyJWKClientConnectionError, ValueError):  # A ValueError means that the keys were not JSON.
            return turned_away("The keys of Identity-Aware Proxy cannot be fetched just now. Try again.", 503)
        except jwt.PyJWTError as error:
            return turned_away(f"The proxy's signed header was not accepted ({type(error).__name__}).", 401)
        email = str(claims["email"]).lower()
        if email in self.operators:
            return Visitor(email, may_act=True)
        # Only the proxy knows who is in a group, and it signs for nobody whom it has not let in.
        if email in self._viewers.users or claims.get("hd") in self._viewers.domains or self._viewers.groups:
            return Visitor(email, may_act=False)
        return turned_away(f"{email} is neither a viewer nor an operator of this console.")


def required(environment: Mapping[str, str], variable: str) -> str:
    if not (value := environment.get(variable, "").strip()):
        raise ConfigError(f"The console cannot start without {variable}. See docs/console.md.")
    return value


def _members(environment: Mapping[str, str], variable: str) -> IamMembers:
    members = IamMembers()
    for member in environment.get(variable, "").replace(",", " ").split():
        kind, _, name = member.lower().rpartition(":")
        if kind in ("", "user", "serviceaccount") and "@" in name:
            members.users.add(name)
        elif kind == "group" and "@" in name:
            members.groups.add(name)
        elif kind == "domain" and name:
            members.domains.add(name)
        else:
            raise ConfigError(f"{variable} has '{member}'. Write user:ADDRESS, group:ADDRESS or domain:NAME.")
    return members
