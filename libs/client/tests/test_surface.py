"""What a programmer sees of the client: its exceptions, its two faces, its types, its imports."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

from counterfoil.client import AsyncClient, Client, errors, id_for

ROOT = Path(__file__).parents[3]


def codes_in_the_services():
    for file in (*ROOT.glob("services/*/src/**/*.py"), *ROOT.glob("libs/common/src/**/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Call(func=ast.Name(id="Problem"), args=[code, *_]):
                    for choice in ast.walk(code):
                        if isinstance(choice, ast.Constant) and isinstance(choice.value, str):
                            yield choice.value


def test_every_problem_code_has_an_exception_named_after_it():
    # "misconfigured" stops a service from starting, and is never an answer.
    codes = set(codes_in_the_services()) - {"misconfigured"}
    assert len(codes) > 30
    assert codes - errors.CounterfoilError.by_code.keys() == set()
    for code in codes:
        error = errors.error_for(code, "why")
        assert type(error).__name__ == code.title().replace("_", "")
        assert isinstance(error, errors.Refused) != isinstance(error, errors.OutcomeUnknown)


def test_a_code_from_a_later_version_falls_into_its_family():
    refused = errors.error_for("brand_new", "why", status=422)
    assert (type(refused), str(refused)) == (errors.Refused, "brand_new: why")
    assert type(errors.error_for("brand_new", "why", status=503)) is errors.OutcomeUnknown


def test_a_name_always_gives_the_same_id():
    assert id_for("order-1") == "05a94885-d2b6-540c-8b7b-270595e7ead6" != id_for("order-2")


async def test_the_two_clients_have_the_same_methods():
    def methods(client):
        return {
            (subject, name): (inspect.signature(method), method.__doc__)
            for subject, part in vars(client).items()
            for name, method in inspect.getmembers(part, inspect.ismethod)
            if not subject.startswith("_") and not name.startswith("_")
        }

    async with AsyncClient({}, "") as asynchronous:
        with Client({}, "") as blocking:
            assert methods(blocking) == methods(asynchronous)
            assert ("holds", "capture") in methods(blocking)


def test_the_manual_lists_every_method():
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", (ROOT / "docs/client.md").read_text(), re.M)
    with Client({}, "") as client:
        for subject, part in vars(client).items():
            row = "".join(methods for on, methods in rows if f"`{subject}`" in on)
            names = [] if subject.startswith("_") else dir(part)
            assert [n for n in names if not n.startswith("_") and f"`{n}`" not in row] == []


USER_CODE = """
from typing import assert_type
from counterfoil.client import AsyncClient, Client
from counterfoil.client.answers import Account
from counterfoil.client.events import Subscription
from counterfoil.common.messages.ledger import JOURNAL_POSTED, Journal

async def use(blocking: Client, asynchronous: AsyncClient) -> None:
    assert_type(blocking.journals.transfer("a", "b", "1", kind="fee"), Journal)
    assert_type(await asynchronous.journals.transfer("a", "b", "1"), Journal)
    assert_type(next(blocking.accounts.search(prefix="a")), Account)
    assert_type(await anext(asynchronous.accounts.search()), Account)
    assert_type(next(Subscription({}, "g", [JOURNAL_POSTED])).body, Journal)
    blocking.journals.transfer("a", "b", 1.5)  # wrong
    await asynchronous.journals.transfer("a", "b", 1.5)  # wrong
    blocking.accounts.search(prefx="a")  # wrong
    blocking.accounts.get("a").balance  # wrong
"""


def test_a_type_checker_sees_through_both_clients(tmp_path):
    (script := tmp_path / "user.py").write_text(USER_CODE)
    said = subprocess.run(
        [sys.executable, "-m", "mypy", script], cwd=ROOT, capture_output=True, text=True
    ).stdout
    wrong = {at for at, line in enumerate(USER_CODE.splitlines(), 1) if "# wrong" in line}
    assert set(map(int, re.findall(r"user\.py:(\d+): error", said))) == wrong, said


def test_importing_the_client_loads_no_server_or_kafka_library():
    script = "import sys, counterfoil.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "counterfoil.client.clients" in loaded
    assert not loaded & {"aiokafka", "asyncpg", "fastapi", "starlette", "opentelemetry", "jwt"}
