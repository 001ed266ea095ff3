import asyncio
import inspect
import re
import time
from uuid import uuid4

import httpx


def new_id():
    return str(uuid4())


def filled(path):
    """With values of the right form, so that a request gets past the check of its path."""
    values = {
        "code": "saver" if path.startswith("/v1/products") else "liability.customer.mina.EUR",
        "account": "asset.float.bank.EUR",
        "currency": "EUR",
        "name": "bank",
        "match": "1",
    }
    return re.sub(r"{(\w+)(:\w+)?}", lambda part: values.get(part[1]) or new_id(), path)


async def eventually(check, seconds=60):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        await asyncio.sleep(0.02)


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["code"]


def ok(response: httpx.Response):
    assert response.is_success, response.text
    return response.json()


async def every_item(client, path, **query):
    items = []
    while True:
        page = ok(await client.get(path, params=query))
        items += page["items"]
        if page["next"] is None:
            return items
        query["cursor"] = page["next"]
