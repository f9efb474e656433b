"""A stand-in for Identity-Aware Proxy: a key server on loopback, and headers signed with its key."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

AUDIENCE = "/projects/123456/locations/europe-west1/services/dropload-console"
OPERATOR, VIEWER = "ann@example.com", "vic@example.com"
SETTINGS = {
    "DROPLOAD_CONSOLE_AUDIENCE": AUDIENCE,
    "DROPLOAD_CONSOLE_SECRET": "s" * 32,
    "DROPLOAD_CONSOLE_VIEWERS": f"user:{VIEWER}",
    "DROPLOAD_CONSOLE_OPERATORS": "user:Ann@example.com",
}


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class Proxy:
    def __init__(self):
        self.key, self.keys_url, self.status = new_key(), None, 200

    def token(self, email, *, key=None, algorithm="ES256", key_id="first", **changes):
        now = int(time.time())
        claims = {"iss": "https://cloud.google.com/iap", "aud": AUDIENCE, "iat": now, "exp": now + 600, "email": email}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        return jwt.encode(claims, self.key if key is None else key, algorithm, {"kid": key_id})

    def client(self, app, email):
        client = app.test_client()
        client.environ_base["HTTP_X_GOOG_IAP_JWT_ASSERTION"] = self.token(email)
        return client


@contextmanager
def running_proxy():
    proxy = Proxy()

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            key = jwt.algorithms.ECAlgorithm.to_jwk(proxy.key.public_key(), as_dict=True)
            self.send_response(proxy.status)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": [key | {"kid": "first", "alg": "ES256", "use": "sig"}]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Keys) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        proxy.keys_url = f"http://127.0.0.1:{server.server_port}/keys"
        try:
            yield proxy
        finally:
            server.shutdown()
