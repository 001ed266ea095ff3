"""Runs each Compose service natively, with its own command and variables.

Only what names a place is changed: hosts, ports, passwords, the database and the volumes.
"""

import asyncio
import json
import re
from importlib.resources import files

import httpx
import jsonschema
import pytest

from counterfoil.cli.stack.folder import RELAY, Folder, State
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.settings import Settings
from counterfoil.payments.app import PARTS
from support.deployed import DEPLOY, composed, load, rewritten
from support.image import Image
from support.local_stack import COUNTERFOIL
from support.servers import Servers
from support.touring import RAIL_SETTINGS, move_money, read_console
from support.traffic import insist

RAILS = [name for name in composed() if name.startswith("rail-")]
SERVING = (*EVERY, *RAILS)
# What docs/deploying.md has the user put in deploy/.env.
PAYMENTS_PARTS = '["core","webhooks","reconciliation"]'


def containers(addresses, root):
    """By name, the arguments and variables of each container of our image."""
    passwords = {
        f"{'RELAY' if name == RELAY else name.upper()}_PASSWORD": password
        for name, password in addresses.folder.passwords.items()
    }

    def localised(text):
        text = text.replace("@postgres:5432/counterfoil", "@postgres:5432/composed")
        text = text.replace("@postgres:5432", f"@127.0.0.1:{addresses.port('postgres')}")
        text = re.sub(r"^http://(.+):8000$", lambda match: addresses.url(match[1]), text)
        return text.replace("/keys/", f"{root}/keys/")

    services = composed(PAYMENTS_PARTS=PAYMENTS_PARTS, **passwords)
    found = {}
    for name in ("provision", "keys", *SERVING):
        service = rewritten(services[name], localised)
        variables = service["environment"] | (RAIL_SETTINGS if "env_file" in service else {})
        variables |= {f"COUNTERFOIL_{k.upper()}": value for k, value in addresses.kafka().items()}
        if name in SERVING:
            variables["COUNTERFOIL_HOST"] = "127.0.0.1"
            variables["COUNTERFOIL_PORT"] = str(addresses.port(name))
        found[name] = service["command"], variables
    return found


async def tour(addresses, image):
    planned = containers(addresses, image.root)
    for name in ("provision", "keys", "provision"):
        await image.output(*planned[name])
    token = await image.output(["token"], planned["keys"][1])

    def client(name):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.AsyncClient(
            base_url=addresses.url(name), headers=headers, timeout=60, trust_env=False
        )

    async with image.running(planned[name] for name in SERVING):
        for name in SERVING:
            await insist(client(name), "GET", "/health/ready")
        payment = await move_money(client, Settings(**addresses.kafka()).kafka())
        browser = httpx.AsyncClient(
            base_url=addresses.url("readmodel"), timeout=60, trust_env=False
        )
        await browser.post("/sign-in/link", headers={"X-Token": token})
        await read_console(browser, payment)


def run_composed(path, image):
    folder = Folder(path / "servers")
    with folder.claim(sandbox=True):
        folder.save(State(sandbox=True, rails_apart=RAILS))
        servers = Servers(folder)
        try:
            servers.start_postgres()
            servers.start_kafka()
            asyncio.run(tour(servers.addresses, image))
        finally:
            servers.stop()


def test_a_payment_goes_through_the_composed_services_to_the_console(tmp_path):
    run_composed(tmp_path, Image(COUNTERFOIL, tmp_path))


@pytest.mark.long
def test_so_it_does_as_the_images_user_with_only_what_the_dockerfile_installs(tmp_path, image):
    run_composed(tmp_path, image)


def test_every_part_of_payments_has_a_process():
    given = [composed()[name]["environment"]["COUNTERFOIL_PARTS"] for name in RAILS]
    parts = [part for each in (PAYMENTS_PARTS, *given) for part in json.loads(each)]
    assert sorted(parts) == sorted(PARTS)


def test_with_keycloak_no_service_trusts_the_local_key():
    services = composed(SIGN_IN="keycloak")
    for name in (*SERVING, "metrics-token"):
        variables = services[name]["environment"]
        assert variables["COUNTERFOIL_AUTH_ISSUER"].endswith("/realms/counterfoil")
        assert "/keys/" not in str(variables)


def test_the_files_keep_to_the_compose_specification():
    schema = files("check_jsonschema") / "builtin_schemas/vendor/compose-spec.json"
    schema = json.loads(schema.read_text())
    validator = jsonschema.validators.validator_for(schema)(schema)
    for path in ("../compose.yaml", "compose.yaml", *DEPLOY.glob("sign-in/*.yaml")):
        validator.validate(*load(path))
    assert not validator.is_valid({"services": {"ledger": {"readonly": True}}})
