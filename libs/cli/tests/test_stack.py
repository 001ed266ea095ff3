"""The local stack's supervisor, and what its children inherit."""

import subprocess
import sys

from counterfoil.cli.stack import services
from counterfoil.cli.stack.folder import Addresses, Folder
from counterfoil.cli.stack.supervisor import Child, Supervisor, is_alive
from counterfoil.common.settings import Settings
from support.basics import eventually


async def test_each_of_many_children_is_started_again_when_it_dies(tmp_path):
    folder, names = Folder(tmp_path), [f"child-{number}" for number in range(12)]
    with folder.claim(sandbox=True):
        supervisor = Supervisor(folder, state := folder.state(), print)
        try:
            for name in names:
                await supervisor.start(Child(name, lambda _: subprocess.Popen(["sleep", "200"])))
            (victim := state.process(names[-1])).kill()
            await eventually(lambda: state.process(names[-1]) not in (None, victim))
            processes = list(map(state.process, names))
        finally:
            await supervisor.stop_all()
    assert not any(map(is_alive, processes))


def test_variables_meant_for_a_deployment_do_not_reach_the_local_stack(tmp_path, monkeypatch):
    for name in ("URLS__LEDGER", "URLS__READMODEL", "READMODEL_URL"):
        monkeypatch.setenv(f"COUNTERFOIL_{name}", "https://bank.invalid")
    monkeypatch.setenv("COUNTERFOIL_KAFKA_TLS", "true")
    monkeypatch.setenv("COUNTERFOIL_REGION", "eu")
    monkeypatch.setenv("COUNTERFOIL_REGIONS", '{"eu": {"prefix": "EU", "sort_code": "990001"}}')
    folder = Folder(tmp_path)
    with folder.claim(sandbox=True), monkeypatch.context() as patch:
        addresses = Addresses(folder, 8400)
        patch.setattr(subprocess, "Popen", lambda command, env, **_: env)
        patch.setattr("os.environ", services.child("customers", addresses).spawn(sys.stderr))
        settings = Settings()
    assert settings.urls == {name: addresses.url(name) for name in ("ledger", "readmodel")}
    assert (settings.readmodel_url, settings.kafka()) == (None, addresses.kafka_connection())
    assert (settings.region, settings.regions) == ("main", {})
