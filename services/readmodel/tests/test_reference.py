import json
import re

from jsonschema import Draft202012Validator

from counterfoil.readmodel.console.reference import reading
from support.basics import ok


async def test_every_example_fits_its_routes_schema(bank):
    checked = 0
    for client in bank.clients.values():
        document = ok(await client.get("/openapi.json"))
        for route in (route for group in reading.routes_in(document).values() for route in group):
            if body := re.search(r"--json '(.*)'", route.example, re.S):
                operation = document["paths"][route.path][route.method.lower()]
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                whole = schema | {"components": document["components"]}
                Draft202012Validator(whole).validate(json.loads(body[1]))
                checked += 1
    assert checked > 45


def test_a_description_stays_text():
    assert reading.prose("`<b>` & <i>") == "<code>&lt;b&gt;</code> &amp; &lt;i&gt;"
