"""Keycloak's own distribution, run with the Compose file's command, variables and realm."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from secrets import token_hex

import asyncpg
import httpx
import psutil
import yaml
from platformdirs import user_cache_path

from counterfoil.cli.stack import programs
from support.basics import eventually, ok
from support.deployed import DEPLOY, composed

KEYCLOAK = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["keycloak"]
VERSION = KEYCLOAK["image"].rpartition(":")[2]
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
_OF_SIGN_IN = ("COUNTERFOIL_AUTH_", "COUNTERFOIL_CONSOLE_", "COUNTERFOIL_CLIENT_")
_JVM = "-Xms128m -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


class Keycloak:
    def __init__(self, port, console_url):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.issuer = f"{self.url}/realms/counterfoil"
        self.password = token_hex(12)
        secrets = ("KEYCLOAK_ADMIN_PASSWORD", "KEYCLOAK_DATABASE_PASSWORD")
        self.env = {name: token_hex(24) for name in (*secrets, "CONSOLE_SECRET", "METRICS_SECRET")}
        self.env |= {"KEYCLOAK_URL": self.url, "CONSOLE_URL": console_url}

    def variables(self, service):
        """The services reach it by another name than browsers do, as they do under Compose."""
        variables = composed(SIGN_IN="keycloak", **self.env)[service]["environment"]
        return {
            name: value.replace("keycloak:8080", f"localhost:{self.port}")
            for name, value in variables.items()
            if service == "keycloak" or name.startswith(_OF_SIGN_IN)
        }

    async def admin(self, method, path, body=None):
        login = {"username": "admin", "password": self.env["KEYCLOAK_ADMIN_PASSWORD"]}
        login |= {"grant_type": "password", "client_id": "admin-cli"}
        async with httpx.AsyncClient(base_url=self.url, trust_env=False, timeout=60) as http:
            grant = ok(await http.post("/realms/master/protocol/openid-connect/token", data=login))
            http.headers["Authorization"] = f"Bearer {grant['access_token']}"
            answer = await http.request(method, f"/admin/realms/counterfoil{path}", json=body)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else answer.headers.get("location", "")[-36:]

    async def add_user(self, login, *groups):
        user = {"username": login, "firstName": "Test", "lastName": login.title(), "enabled": True}
        user |= {"email": f"{login}@bank.example", "groups": groups}
        user["credentials"] = [{"type": "password", "value": self.password}]
        return await self.admin("POST", "/users", user)


def obtain():
    """Maven fetches it the first time (about 160 MB)."""
    home = user_cache_path("counterfoil", ensure_exists=True) / f"keycloak-{VERSION}"
    if not home.exists():
        with tempfile.TemporaryDirectory(dir=home.parent) as work:
            artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
            command = ["mvn", "--batch-mode", "-q", _COPY, artifact, f"-DoutputDirectory={work}"]
            subprocess.run(command, cwd=work, check=True)
            with tarfile.open(next(Path(work).glob("*.tar.gz"))) as archive:
                archive.extractall(work, filter="data")
            Path(work, home.name).rename(home)
    return home


@asynccontextmanager
async def running_keycloak(addresses, port, console_url, log):
    keycloak = Keycloak(port, console_url)
    database = f"keycloak_{port}"
    admin = await asyncpg.connect(addresses.dsn("postgres", "postgres"))
    password = keycloak.env["KEYCLOAK_DATABASE_PASSWORD"]
    await admin.execute(f"CREATE ROLE {database} LOGIN PASSWORD '{password}'")
    await admin.execute(f"CREATE DATABASE {database} OWNER {database}")
    await admin.close()
    where = f"jdbc:postgresql://127.0.0.1:{addresses.port('postgres')}/{database}"
    process = _spawn(keycloak, log, KC_DB_URL=where, KC_DB_USERNAME=database)

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(keycloak.issuer, trust_env=False).is_success

    try:
        await eventually(lambda: "Listening on" in log.read_text() or process.poll(), 900)
        await eventually(answers)
        yield keycloak
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in (*process.children(recursive=True), process):
                each.kill()
        process.wait()


def _spawn(keycloak, log, **changes):
    home = obtain()
    [mount] = KEYCLOAK["volumes"]
    source, target, _ = mount.split(":")
    target = home / Path(target).relative_to("/opt/keycloak")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(DEPLOY / source, target)
    variables = keycloak.variables("keycloak") | changes
    variables |= {"KC_HTTP_HOST": "127.0.0.1", "KC_HTTP_PORT": str(keycloak.port)}
    variables |= {"JAVA_HOME": str(programs.java().parent.parent), "JAVA_OPTS": _JVM}
    with log.open("w") as output:
        command = [home / "bin/kc.sh", *KEYCLOAK["command"]]
        return psutil.Popen(command, env=os.environ | variables, stdout=output, stderr=output)
