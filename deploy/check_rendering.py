"""`make test-deploy`: the real tools accept these files, and read them as the other tests do."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from support.deployed import DEPLOY, composed, manifests, rewritten


@pytest.mark.parametrize("sign_in", ["", "keycloak"])
def test_compose_reads_the_file_as_the_tests_do(tmp_path, sign_in):
    shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("*.env"))
    for name in ("compose.yaml", "Makefile"):
        shutil.copy(DEPLOY.parent / name, tmp_path)
    subprocess.run(["make", "deploy/.env"], cwd=tmp_path, check=True)
    secrets = dict(line.split("=") for line in (tmp_path / "deploy/.env").read_text().split())
    command = [*shlex.split(os.environ["COMPOSE"]), "--profile", "*", "config", "--format", "json"]
    variables = {name: os.environ[name] for name in ("PATH", "HOME")} | {"SIGN_IN": sign_in}
    real = json.loads(subprocess.check_output(command, cwd=tmp_path, env=variables))["services"]
    ours = composed(SIGN_IN=sign_in, **secrets)
    assert real.keys() == ours.keys()
    for name, service in ours.items():
        for key in ("command", "entrypoint", "environment", "profiles", "read_only", "restart"):
            assert real[name].get(key) == service.get(key), (name, key)
        targets = [mount.split(":")[":" in mount] for mount in service.get("volumes", [])]
        assert [mount["target"] for mount in real[name].get("volumes", [])] == targets


def test_kustomize_reads_the_manifests_as_the_tests_do():
    built = subprocess.check_output(["kubectl", "kustomize", DEPLOY / "kubernetes"])
    real = rewritten(list(yaml.safe_load_all(built)), lambda s: re.sub(r"^(settings)-.*", r"\1", s))
    for each in real:
        assert each["metadata"].pop("namespace", each["metadata"]["name"]) == "counterfoil"

    def name(each):
        return each["kind"], each["metadata"]["name"]

    assert sorted(real, key=name) == sorted(manifests(), key=name)


def test_the_overlay_in_the_docs_reaches_every_container(tmp_path):
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "counterfoil/deploy/kubernetes")
    page = (DEPLOY.parent / "docs/deploying.md").read_text()
    (tmp_path / "mine").mkdir()
    overlay = re.search(r"```yaml\n(resources:.*?)```", page, re.DOTALL)[1]
    (tmp_path / "mine/kustomization.yaml").write_text(overlay)
    built = subprocess.check_output(["kubectl", "kustomize", tmp_path / "mine"], text=True)
    assert set(re.findall(r"image: (.*)", built)) == {"registry.bank.example/counterfoil:0.1.0"}
    assert len(set(re.findall(r"name: (settings.*)", built))) == 1
    assert not re.search(r"(kafka|id|counterfoil)\.example", built)
