"""Runs each Compose service natively, with its own command and variables.

Only what names a place is changed: hosts, ports, passwords, the database and the key folders.
"""

import asyncio
import json
import re
from pathlib import Path
from types import SimpleNamespace

import httpx
import yaml

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.folder import RELAY, Folder, State
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.settings import Settings
from counterfoil.payments.app import PARTS
from support.basics import new_id
from support.books import code
from support.local_stack import COUNTERFOIL
from support.outside import PAYEES
from support.servers import Servers
from support.traffic import Traffic, insist

COMPOSE = yaml.safe_load((Path(__file__).parent.parent / "deploy/compose.yaml").read_text())
RAILS = [name for name, service in COMPOSE["services"].items() if name.startswith("rail-")]
# What docs/deploying.md has the user put in deploy/.env and deploy/rails.env.
PAYMENTS_PARTS = '["core","webhooks","reconciliation"]'
RAILS_ENV = {"COUNTERFOIL_RAILS__BANK__BIC": BIC}


async def start(name, addresses, *command, **options):
    service, passwords = COMPOSE["services"][name], addresses.folder.passwords

    def password(match):
        return passwords[RELAY if match[1] == "RELAY" else match[1].lower()]

    def localised(text):
        text = re.sub(r"\$\{(\w+)_PASSWORD:\?}", password, text)
        text = text.replace("${PAYMENTS_PARTS:-}", PAYMENTS_PARTS)
        text = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", text)
        text = text.replace("@postgres:5432/counterfoil", "@postgres:5432/composed")
        text = text.replace("@postgres:5432", f"@127.0.0.1:{addresses.port('postgres')}")
        return text.replace("/keys/", f"{addresses.folder.path}/keys/")

    variables = {key: localised(value) for key, value in service["environment"].items()}
    variables |= {f"COUNTERFOIL_{key.upper()}": value for key, value in addresses.kafka().items()}
    if "env_file" in service:
        variables |= RAILS_ENV
    if name in (*EVERY, *RAILS):
        variables |= {
            "COUNTERFOIL_HOST": "127.0.0.1",
            "COUNTERFOIL_PORT": str(addresses.port(name)),
        }
    arguments = command or map(localised, service["command"])
    return await asyncio.create_subprocess_exec(COUNTERFOIL, *arguments, env=variables, **options)


async def pay_through_compose(addresses):
    for name in ("provision", "keys", "provision"):
        assert await (await start(name, addresses)).wait() == 0
    signing = await start("keys", addresses, "token", stdout=asyncio.subprocess.PIPE)
    headers = {"Authorization": f"Bearer {(await signing.communicate())[0].decode().strip()}"}

    def client(name):
        return httpx.AsyncClient(
            base_url=addresses.url(name), headers=headers, timeout=60, trust_env=False
        )

    processes = [await start(name, addresses) for name in (*EVERY, *RAILS)]
    try:
        for name in (*EVERY, *RAILS):
            await insist(client(name), "GET", "/health/ready")
        traffic = Traffic(SimpleNamespace(client=client))
        await traffic.open_accounts()
        payment = await traffic.pay(Prefer="wait=50")
        path = f"/v1/balances/{payment['source']}?min_version=2"
        version = (await insist(client("readmodel"), "GET", path))["version"]
        bank, payee = Bank(Script()), {"rail": "bank", **PAYEES["bank"]}
        body = {"id": new_id(), "source": code("mina"), "amount": "1", "payee": payee}
        async with bank.running(Settings(**addresses.kafka()).kafka()):
            wait = {"Prefer": "wait=50"}
            payout = await insist(traffic.payments, "POST", "/v1/payments", json=body, headers=wait)
        return payment["status"], version, payout["status"], bank.net()
    finally:
        for process in processes:
            process.terminate()
        await asyncio.gather(*(process.wait() for process in processes))


def test_a_payment_goes_through_the_composed_services(tmp_path):
    folder = Folder(tmp_path)
    with folder.claim(sandbox=True):
        folder.save(State(sandbox=True, rails_apart=RAILS))
        servers = Servers(folder)
        try:
            servers.start_postgres()
            servers.start_kafka()
            outcome = asyncio.run(pay_through_compose(servers.addresses))
            assert outcome == ("completed", 2, "completed", {"EUR": -1})
        finally:
            servers.stop()


def test_every_part_of_payments_has_a_process():
    given = [COMPOSE["services"][name]["environment"]["COUNTERFOIL_PARTS"] for name in RAILS]
    parts = [part for each in (PAYMENTS_PARTS, *given) for part in json.loads(each)]
    assert sorted(parts) == sorted(PARTS)
