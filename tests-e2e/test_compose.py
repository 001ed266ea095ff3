"""Runs each Compose service natively, with its own command and variables.

Only what names a place is changed: hosts, ports, passwords, the database and the key folders.
"""

import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

import httpx
import yaml

from counterfoil.cli.stack.folder import RELAY, Folder
from counterfoil.cli.stack.services import EVERY
from support.local_stack import COUNTERFOIL
from support.servers import Servers
from support.traffic import Traffic, insist

COMPOSE = yaml.safe_load((Path(__file__).parent.parent / "deploy/compose.yaml").read_text())


async def start(name, addresses, *command, **options):
    service, passwords = COMPOSE["services"][name], addresses.folder.passwords

    def password(match):
        return passwords[RELAY if match[1] == "RELAY" else match[1].lower()]

    def localised(text):
        text = re.sub(r"\$\{(\w+)_PASSWORD:\?}", password, text)
        text = text.replace("@postgres:5432/counterfoil", "@postgres:5432/composed")
        text = text.replace("@postgres:5432", f"@127.0.0.1:{addresses.port('postgres')}")
        return text.replace("/keys/", f"{addresses.folder.path}/keys/")

    variables = {key: localised(value) for key, value in service["environment"].items()}
    variables |= {f"COUNTERFOIL_{key.upper()}": value for key, value in addresses.kafka().items()}
    if name in EVERY:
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

    processes = [await start(name, addresses) for name in EVERY]
    try:
        for name in EVERY:
            await insist(client(name), "GET", "/health/ready")
        traffic = Traffic(SimpleNamespace(client=client))
        await traffic.open_accounts()
        payment = await traffic.pay(Prefer="wait=50")
        path = f"/v1/balances/{payment['source']}?min_version=2"
        return payment["status"], (await insist(client("readmodel"), "GET", path))["version"]
    finally:
        for process in processes:
            process.terminate()
        await asyncio.gather(*(process.wait() for process in processes))


def test_a_payment_goes_through_the_composed_services(tmp_path):
    folder = Folder(tmp_path)
    with folder.claim(sandbox=True):
        servers = Servers(folder)
        try:
            servers.start_postgres()
            servers.start_kafka()
            assert asyncio.run(pay_through_compose(servers.addresses)) == ("completed", 2)
        finally:
            servers.stop()
