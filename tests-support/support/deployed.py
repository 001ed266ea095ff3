"""deploy/ as Compose and kustomize read it. `make test-deploy` compares this with their answers."""

import re
from functools import cache
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


@cache
def load(path):
    return list(yaml.load_all((DEPLOY / path).read_text(), yaml.CSafeLoader))


def composed(**variables):
    """Compose's services. A required variable that is not given has its own name as its value."""

    def value(match):
        name, kind, default = match.groups()
        return variables.get(name) or (default if kind == "-" else name)

    def services(path):
        return rewritten(load(path)[0], lambda text: _VARIABLE.sub(value, text))["services"]

    whole = services("compose.yaml")
    for name, service in whole.items():
        if extends := service.pop("extends", None):
            base = services(extends["file"])[extends["service"]]
            whole[name] = base | service
            whole[name]["environment"] = base["environment"] | service.get("environment", {})
            whole[name]["volumes"] = base.get("volumes", []) + service["volumes"]
    return whole


_VARIABLE = re.compile(r"\$\{(\w+):([-?])([^}]*)}")


def rewritten(tree, change):
    if isinstance(tree, dict):
        return {key: rewritten(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [rewritten(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree


def manifests(kind=None):
    """Kubernetes' objects, without the namespace and the ConfigMap's hash that kustomize adds."""
    [kustomization] = load("kubernetes/kustomization.yaml")
    documents = [each for path in kustomization["resources"] for each in load(f"kubernetes/{path}")]
    objects = [item for document in documents for item in document.get("items", [document])]
    for wanted in kustomization["configMapGenerator"]:
        data = dict(literal.split("=", 1) for literal in wanted["literals"])
        metadata = {"name": wanted["name"]}
        objects.append(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        )
    return [each for each in objects if kind in (None, each["kind"])]


def pods(kind):
    return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in manifests(kind)}
