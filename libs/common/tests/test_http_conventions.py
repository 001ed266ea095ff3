"""What holds for every route of every service. The routes are read from OpenAPI."""

import re
from base64 import urlsafe_b64encode
from itertools import product

import asyncpg
import pytest
from openapi_spec_validator import validate

from support.basics import eventually, filled, new_id, ok, refusal
from support.books import code, transfer

OPEN_TO_ALL = {"/health/live", "/health/ready", "/asyncapi.json"}


async def operations(bank):
    found = []
    for client in bank.clients.values():
        for path, methods in ok(await client.get("/openapi.json"))["paths"].items():
            url = filled(path)
            if path not in OPEN_TO_ALL:
                found += [(client, method, url, operation) for method, operation in methods.items()]
    assert len(found) > 125
    return found


async def test_the_descriptions_are_valid_and_no_two_services_share_a_path(bank):
    paths = []
    for client in bank.clients.values():
        document = ok(await client.get("/openapi.json"))
        validate(document)
        # Two models with one name would leave a reference to neither.
        named = re.findall(r"#/components/schemas/([^']+)", str(document))
        assert set(named) <= document["components"]["schemas"].keys()
        assert document == ok(await client.get("/openapi.json"))
        paths += [path for path in document["paths"] if path.startswith("/v1")]
    assert "/v1/transfers" in paths
    assert len(paths) == len(set(paths))


async def test_asyncapi_describes_commands_and_events(bank):
    document = ok(await bank.ledger.get("/asyncapi.json"))
    posted = document["components"]["messages"]["counterfoil.ledger.journal_posted.v1"]
    assert posted["payload"] == {"$ref": "#/components/schemas/Journal"}
    assert "id" in document["components"]["schemas"]["PostTransfer"]["required"]
    assert document["channels"]["ledger.commands"]["address"] == "ledger.commands.{producer}"


async def test_every_route_refuses_an_unknown_query_parameter(bank):
    for client, method, url, _ in await operations(bank):
        response = await client.request(method, url, params={"colour": "red"})
        assert refusal(response) == (422, "invalid_request"), url
        assert "colour" in response.json()["detail"]


BAD_BODIES = [
    (b'{"id": ', (422, "malformed_json")),
    (b"\xff\xfe{}", (422, "malformed_json")),
    (b'{"id": "\\ud800"}', (422, "malformed_json")),
    (b"[" * 100_000, (422, "malformed_json")),
    (b'{"id": ' + b"9" * 100_000 + b"}", (422, "malformed_json")),
    (b"[]", (422, "invalid_request")),
    (b'{"colour\\u0000": 1}', (422, "invalid_request")),
    (b" " * (16 * 1024 * 1024 + 1), (413, "too_large")),
]


async def test_every_route_refuses_a_bad_body(bank):
    for client, method, url, operation in await operations(bank):
        for body, expected in BAD_BODIES if takes(operation) == "application/json" else ():
            response = await client.request(method, url, content=body)
            assert refusal(response) == expected, (url, body[:20])


def takes(operation):
    return next(iter(operation.get("requestBody", {}).get("content", [None])))


async def test_every_route_for_a_raw_body_refuses_rubbish_and_states_its_limit(bank):
    raw = [it for it in await operations(bank) if takes(it[3]) not in (None, "application/json")]
    assert raw
    for client, method, url, _ in raw:
        for body in (b"", b"\xff\xfe\x00", b"<" * 10_000):
            response = await client.request(method, url, content=body)
            assert 400 <= refusal(response)[0] < 500, url
        response = await client.request(method, url, headers={"Content-Length": str(2**40)})
        assert refusal(response) == (413, "too_large"), url


ODD = ["", "\x00", "\u202e", "9" * 5000, "-1", "1e9", "0001-01-01T00:00:00+23:00"]
ODD += ["1900-01-01", "2999-12-31"]


async def test_no_odd_value_in_a_query_is_a_fault_of_ours(bank):
    for client, method, url, operation in await operations(bank):
        for parameter in operation.get("parameters", []):
            for value in ODD if parameter["in"] == "query" else ():
                response = await client.request(method, url, params={parameter["name"]: value})
                assert response.status_code < 500, (url, parameter["name"], value[:30])


PAYEE = {
    "rail": "bank",
    "account": "DE89370400440532013000",
    "name": "Payee",
    "customer_name": "Payer",
}
PAIR = {"source_currency": "EUR", "destination_currency": "GBP"}
MINA = {"source": code("mina"), "amount": "1.00"}
# Bodies that pass validation, so that an odd value in one field reaches the code behind it.
SOUND = {
    "make_payment": MINA | {"destination": code("omar")},
    "make_quote": MINA | {"payee": PAYEE},
    "set_corridor": PAIR,
    "set_rate": PAIR | {"rate": "0.8", "valid_until": "2999-01-01T00:00:00Z"},
    "resolve_payment": {"outcome": "leave", "reason": "why"},
    "create_webhook": {"url": "not a URL"},
    "set_up_reconciliation": {"account": code("float")},
    "match_items": {"items": [1, 2], "reason": "why"},
    "undo_match": {"reason": "why"},
    "withdraw_statement": {"reason": "why"},
    "resolve_break": {"reason": "why"},
    "add_product": {"code": "saver", "kind": "deposit", "annual_rate": "0.01", "cycle": "daily"},
    "add_product_rate": {"annual_rate": "0.01"},
    "close_period": {"through": "2020-01-31"},
    "reopen_period": {"since": "2020-01-31", "reason": "why"},
    "propose_journal": {"reverses": new_id(), "reason": "why"},
    "open_loan": {"destination": code("mina"), "amount": "1.00", "product": "personal"},
}


async def test_no_odd_value_in_a_field_is_a_fault_of_ours(bank):
    documents = {it: ok(await it.get("/openapi.json")) for it in bank.clients.values()}
    tried = set()
    for client, method, url, operation in await operations(bank):
        if takes(operation) != "application/json":
            continue
        schemas = documents[client]["components"]["schemas"]
        model = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        tried.add(operation["operationId"])
        for field in schemas[model.rpartition("/")[2]]["properties"]:
            for value in (*ODD, None, 10**30, 1.5, [], [None], {}):
                body = SOUND.get(operation["operationId"], {}) | {field: value}
                headers = {"Idempotency-Key": new_id()}
                response = await client.request(method, url, json=body, headers=headers)
                assert response.status_code < 500, (url, field, repr(value)[:30])
    assert tried > SOUND.keys()


async def test_an_oversized_body_is_refused_even_without_a_length(bank):
    async def endless():
        while True:
            yield b" " * 65536

    assert refusal(await bank.ledger.post("/v1/transfers", content=endless())) == (413, "too_large")


ODD_KEYS = [
    b"?",
    b'"\\u0000"',
    b"9" * 30,
    b'["0001-01-01T00:00:00+23:00","0f8fad5b-d9cb-469f-a165-70867728950e"]',
]


async def test_every_list_refuses_a_cursor_that_it_did_not_give(bank):
    for (client, _, url, operation), key in product(await operations(bank), ODD_KEYS):
        if "cursor" in [parameter["name"] for parameter in operation.get("parameters", [])]:
            response = await client.get(
                url, params={"cursor": urlsafe_b64encode(b"[{},%s]" % key).decode()}
            )
            assert refusal(response) in [(422, "invalid_cursor"), (404, "not_found")], url


async def test_unknown_paths_methods_and_bad_path_parameters_are_problems(bank):
    assert refusal(await bank.ledger.get("/v1/nothing")) == (404, "not_found")
    assert refusal(await bank.ledger.delete("/v1/transfers")) == (405, "method_not_allowed")
    assert refusal(await bank.ledger.get("/v1/accounts/a%00b")) == (422, "invalid_request")
    assert refusal(await bank.ledger.post("/v1/journals/7/reversal")) == (422, "invalid_request")


async def test_no_odd_value_in_a_path_is_a_fault_of_ours(bank):
    for client in bank.clients.values():
        for path, methods in ok(await client.get("/openapi.json"))["paths"].items():
            for value in ("%00", "%E2%80%AE", "9" * 5000) if "{" in path else ():
                for method in methods:
                    response = await client.request(method, re.sub(r"{\w+}", value, path))
                    assert refusal(response)[0] in (404, 422), (path, value[:30])


async def test_metrics_count_requests_by_route_and_not_by_id(bank):
    await bank.books.account("mina")
    ok(await bank.books.control("freeze", "mina"))
    text = (await bank.ledger.get("/metrics")).text
    assert 'route="/v1/accounts/{code}/freeze",service="ledger",status="201"' in text
    assert 'route="/v1/accounts/{code}",service="ledger",status="200"' in text
    assert "mina" not in text


async def test_a_database_outage_is_503_and_the_same_request_then_succeeds(bank):
    admin = await asyncpg.connect(bank.database.addresses.dsn("postgres", "postgres"))
    name, request = bank.database.name, transfer("float", "mina", "1.00")
    await admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    await admin.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1", name
    )
    response = await bank.ledger.post("/v1/transfers", json=request)
    assert refusal(response) == (503, "unavailable")
    assert response.headers["Retry-After"] == "1"
    assert (await bank.ledger.get("/health/ready")).status_code == 503
    assert (await bank.ledger.get("/health/live")).status_code == 200

    await admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await admin.close()
    assert (await bank.ledger.post("/v1/transfers", json=request)).status_code == 201

    async def is_shown():
        return (await bank.readmodel.get("/v1/book")).json().get("journals") == 1

    await eventually(is_shown)


async def test_a_service_cannot_read_another_and_the_relay_reaches_only_outboxes(bank):
    for role, table in [
        ("payments", "ledger.position"),
        ("readmodel", "customers.customer"),
        ("ledger", "payments.outbox"),
        ("outbox-relay", "ledger.entry"),
        ("outbox-relay", "customers.customer"),
    ]:
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await bank.database.sql(role, f"SELECT * FROM {table}")
