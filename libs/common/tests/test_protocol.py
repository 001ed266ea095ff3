"""Requests that only a real socket can carry."""

import asyncio
import json
from base64 import urlsafe_b64encode

import pytest

from counterfoil.common.running import http_server
from counterfoil.ledger.app import build
from support.basics import eventually

BODY = b'{"code": "asset.float.bank.EUR"}'
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


@pytest.fixture
async def send(database, ledger):
    async with build(database.settings("ledger"), ledger.transport) as service:
        server = http_server(service)
        server.config.port = 0
        serving = asyncio.create_task(server.serve())
        await eventually(lambda: server.started)
        reader, writer = await asyncio.open_connection(*server.servers[0].sockets[0].getsockname())

        async def send(headers, body=b"", token=None):
            token = token or database.token().encode()
            writer.write(b"POST /v1/accounts HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token)
            writer.write(b"\r\n" + headers + body)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readuntil(b'"}')  # the end of the body
            return int(head.split()[1])

        yield send
        writer.close()
        server.should_exit = True
        await serving


async def test_an_offered_upgrade_is_declined_and_the_body_is_kept(send):
    assert await send(UPGRADE + b"Content-Length: %d\r\n\r\n" % len(BODY), BODY) == 201
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
    assert await send(UPGRADE + b"Transfer-Encoding: chunked\r\n\r\n", chunked) == 200


async def test_headers_that_never_end_are_refused(send):
    assert await send(b"Padding: " + b"x" * 66_000) == 431


async def test_odd_headers_are_no_server_error(send):
    length = b"Content-Length: " + b"0" * 5000 + b"%d\r\n\r\n" % len(BODY)
    assert await send(length, BODY) == 201
    header = json.dumps({"alg": "RS256", "crit": ["\ud800"]}).encode()
    assert await send(length, BODY, urlsafe_b64encode(header).rstrip(b"=") + b".e30.AAAA") == 401
