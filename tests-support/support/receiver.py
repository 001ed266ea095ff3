"""A team's webhook receiver, on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = "hang"


@dataclass
class Heard:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def event(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Gives each of `answers` once, then `usual`: a status, one with headers, bytes, or HANG."""

    request_queue_size = 64

    def __init__(self, answers, usual, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook"
        self.answers, self.usual = list(answers), usual
        self.heard, self.connections = [], 0
        self.closing = threading.Event()

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def handle_error(self, request, address):
        """The sender hangs up on some answers, as it should."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["content-length"]))
        if len(body) < length:  # the sender was killed
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answers.pop(0) if self.server.answers else self.server.usual
        self.server.heard.append(Heard(self.path, headers, body, time.monotonic()))
        if answer == HANG:
            self.server.closing.wait()
        elif isinstance(answer, bytes):
            self.wfile.write(answer)
            self.server.closing.wait()
        else:
            status, extra = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            for name, value in {"Content-Length": "0", **extra}.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def receiver(*answers, usual=200, tls=None):
    with Receiver(answers, usual, tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
