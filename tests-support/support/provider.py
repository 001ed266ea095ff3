"""A simulated OpenID Connect provider that can be made to fail. Refresh tokens work once."""

import json
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_hex
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

SECRET = "a secret: with +/% in it"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.roles, self.lifetime, self.down = ["operator"], 300, False
        self.id_claims = {}
        self.codes, self.refresh_tokens, self.grants, self.issued = {}, set(), [], []
        self.answering = threading.Event()
        self.answering.set()
        self.rotate()

    def rotate(self):
        self.key, self.kid = ec.generate_private_key(ec.SECP256R1()), token_hex(4)

    def settings(self, **changes):
        return {"auth_issuer": self.issuer, "auth_jwks_file": None} | changes

    def authorize(self, address):
        """The query with which the browser comes back."""
        asked = dict(parse_qsl(urlsplit(address).query))
        self.codes[code := token_hex(8)] = asked
        return {"code": code, "state": asked["state"]}

    def document(self, path):
        if path == "/keys":
            jwk = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return {"keys": [jwk | {"kid": self.kid}]}
        names = ("authorization", "token", "revocation", "end_session")
        endpoints = {f"{name}_endpoint": f"{self.issuer}/{name}" for name in names}
        return endpoints | {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys"}

    def grant(self, client, form):
        self.grants.append(kind := form["grant_type"])
        self.answering.wait(30)
        asked = self.codes.pop(form.get("code"), {})
        if kind == "authorization_code":
            digest = sha256(form["code_verifier"].encode()).digest()
            if asked.get("code_challenge") != urlsafe_b64encode(digest).decode().rstrip("="):
                return 400, {"error": "invalid_grant"}
        elif kind == "refresh_token":
            if form["refresh_token"] not in self.refresh_tokens:
                return 400, {"error": "invalid_grant"}
            self.refresh_tokens.remove(form["refresh_token"])
        identity = {"aud": client, "nonce": asked.get("nonce"), "preferred_username": "clerk"}
        tokens = {
            "access_token": self._sign(aud="counterfoil", counterfoil_roles=self.roles),
            "id_token": self._sign(**identity | {"exp": time.time() + 60} | self.id_claims),
            "refresh_token": token_hex(16),
        }
        self.refresh_tokens.add(tokens["refresh_token"])
        self.issued += tokens.values()
        return 200, tokens | {"expires_in": self.lifetime}

    def _sign(self, **claims):
        now = int(time.time())
        usual = {"iss": self.issuer, "sub": "u-1", "iat": now, "exp": now + self.lifetime}
        return jwt.encode(usual | claims, self.key, "ES256", {"kid": self.kid})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(*(503, {}) if self.server.down else (200, self.server.document(self.path)))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        client, secret = map(unquote, b64decode(self.headers["authorization"][6:]).split(b":"))
        if self.server.down:
            self.answer(503, {})
        elif secret not in (SECRET, SECRET.replace(" ", "+")):
            self.answer(401, {"error": "invalid_client"})
        elif self.path == "/revocation":
            self.server.refresh_tokens.discard(form["token"])
            self.answer(200, {})
        else:
            self.answer(*self.server.grant(client, form))

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01]).start()
        try:
            yield provider
        finally:
            provider.answering.set()
            provider.shutdown()
