"""A TCP proxy in front of a real service, which does to each request what it is told to."""

import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

_BUSY = b'{"code": "overloaded", "detail": "come back later"}'


class Proxy(ThreadingTCPServer):
    """`plan` has a word for each coming request; after those, requests pass.

    `cut` and `stall` let the service answer, so that it has committed, and then hang up or stay
    silent. `truncate` drops the answer's end. `busy` and `gateway` answer in the service's place.
    """

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.plan = []
        self.bodies, self.times, self.statuses = [], [], []


class _Handler(StreamRequestHandler):
    def handle(self):
        proxy, head = self.server, b""
        while (line := self.rfile.readline()).strip():
            if not line.lower().startswith(b"connection:"):
                head += line
        length = re.search(rb"(?i)content-length: (\d+)", head)
        body = self.rfile.read(int(length[1]) if length else 0)
        proxy.bodies.append(body)
        proxy.times.append(time.monotonic())
        action = proxy.plan.pop(0) if proxy.plan else "pass"
        if action == "busy":
            return self.answer(b"503 Busy\r\nRetry-After: 1", _BUSY)
        if action == "gateway":
            return self.answer(b"502 Bad Gateway", b"<html>no upstream</html>")
        with socket.create_connection((proxy.upstream.hostname, proxy.upstream.port)) as service:
            service.sendall(head + b"Connection: close\r\n\r\n" + body)
            answer = service.makefile("rb").read()
        proxy.statuses.append(int(answer.split()[1]))
        if action == "stall":
            with suppress(OSError):
                self.rfile.read()  # until the caller gives up
        elif action != "cut":
            self.wfile.write(answer[:-20] if action == "truncate" else answer)
        return None

    def answer(self, status, body):
        head = b"HTTP/1.1 %b\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % (status, len(body)) + body)


@contextmanager
def proxy_to(upstream):
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
