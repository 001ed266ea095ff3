"""The manifests, against Kubernetes' schemas and against the services that they describe."""

import asyncio
import re
import socket
from functools import partial
from inspect import getclosurevars
from itertools import cycle
from urllib.parse import urlsplit

import httpx
import kubernetes_validate
import pytest

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import RELAY, Folder
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.http.calls import MAX_WAIT
from counterfoil.common.messages.topics import OWNERS
from counterfoil.common.settings import Settings
from counterfoil.readmodel.console.reconciliation import pages as console_uploads
from support.basics import eventually, filled
from support.deployed import DEPLOY, manifests, pods
from support.provider import SECRET, providing
from support.servers import Servers
from support.touring import RAIL_SETTINGS, move_money, read_console
from support.traffic import insist

[INGRESS] = manifests("Ingress")
[RULE] = INGRESS["spec"]["rules"]
[SETTINGS] = [each["data"] for each in manifests("ConfigMap")]
INSIDE_ONLY = {"/metrics", "/health/live", "/health/ready", "/openapi.json", "/asyncapi.json"}


def rule_for(path):
    """As Kubernetes chooses: by whole segments, and the longest."""

    def matches(rule):
        below = rule["pathType"] == "Prefix" and path.startswith(rule["path"].rstrip("/") + "/")
        return below or path == rule["path"]

    matching = filter(matches, RULE["http"]["paths"])
    return max(matching, key=lambda rule: len(rule["path"]), default=None)


def backend_of(path):
    return (rule := rule_for(path)) and rule["backend"]["service"]["name"]


def body_limit(route):
    """Of a route that `Api.write` made. Otherwise 0."""
    if getattr(route, "name", None) != "routed":
        return 0
    return getclosurevars(getclosurevars(route.endpoint).nonlocals["endpoint"]).nonlocals["limit"]


async def test_the_ingress_takes_each_path_to_its_service_and_hides_the_metrics(bank):
    """When a service gains a path, add it to deploy/kubernetes/ingress.yaml."""
    routes = [(name, route) for name, api in bank.apis.items() for route in api.app.router.routes]
    wanted = [(filled(r.path), None if r.path in INSIDE_ONLY else name) for name, r in routes]
    assert [(path, name) for path, name in wanted if backend_of(path) != name] == []
    used = [rule_for(path) for path, _ in wanted]
    assert [rule["path"] for rule in RULE["http"]["paths"] if rule not in used] == []

    told = {k.rpartition("/")[2]: value for k, value in INGRESS["metadata"]["annotations"].items()}
    largest = max(body_limit(route) for _, route in routes)
    # Just above ours, so that it is the service that says what is too large.
    assert int(told["proxy-body-size"].removesuffix("m")) - 1 == largest / 2**20
    assert largest >= console_uploads._MOST_BYTES
    assert int(told["proxy-read-timeout"]) > MAX_WAIT


def test_the_manifests_keep_to_kubernetes_schemas():
    for each in manifests():
        kubernetes_validate.validate(each, "1.30", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(INGRESS | {"spec": {"rule": []}}, "1.30", strict=True)


@pytest.mark.parametrize("kind", ["StatefulSet", "Service", "PodDisruptionBudget"])
def test_each_service_has_one_that_selects_its_own_pods(kind):
    selectors = {each["metadata"]["name"]: each["spec"]["selector"] for each in manifests(kind)}
    sets = {s["metadata"]["name"]: s["spec"]["template"] for s in manifests("StatefulSet")}
    assert selectors.keys() == set(EVERY)
    for name, selector in selectors.items():
        labels = selector.get("matchLabels", selector).items()
        assert [n for n, pod in sets.items() if labels <= pod["metadata"]["labels"].items()] == [
            name
        ]


def test_no_spread_names_a_label_twice():
    """The schemas allow it, and so does a dry run, but then no pod can be made."""
    for pod in pods("StatefulSet").values():
        for spread in pod["topologySpreadConstraints"]:
            assert not any(key in str(spread["labelSelector"]) for key in spread["matchLabelKeys"])


def test_every_setting_is_one_that_the_services_read():
    names = {name.removeprefix("COUNTERFOIL_").partition("__")[0].lower() for name in SETTINGS}
    assert names - Settings.model_fields.keys() == set()


def scratch_space(pod):
    return any(mount["mountPath"] == "/tmp" for mount in pod["containers"][0]["volumeMounts"])


def test_only_a_service_with_a_volume_for_it_makes_temporary_files():
    for name, pod in pods("StatefulSet").items():
        roots = [
            DEPLOY.parent / part for part in (f"services/{name}", "libs/common", "libs/client")
        ]
        sources = (path.read_text() for root in roots for path in root.glob("src/**/*.py"))
        assert any("tempfile" in text for text in sources) == scratch_space(pod), name


class Cluster(httpx.AsyncBaseTransport):
    """Plans each pod as a process, and stands in for the Ingress and the Services.

    Only places are changed, and the provider's issuer. The one broker takes `--replicas 1`.
    """

    def __init__(self, addresses, issuer, root):
        self.root, self._transport = root, httpx.AsyncHTTPTransport()
        sets = {s["metadata"]["name"]: s["spec"]["replicas"] for s in manifests("StatefulSet")}
        self.pods = [(name, f"{name}-{at}") for name in sets for at in range(sets[name])]
        self.ports = {pod: port for port, (_, pod) in enumerate(self.pods, ports.free_span())}
        self._turns = {n: cycle([self.ports[p] for of, p in self.pods if of == n]) for n in sets}

        def localised(value):
            pattern = r"^http://(.+):8000$"
            return re.sub(pattern, lambda m: f"http://127.0.0.1:{self.ports[m[1] + '-0']}", value)

        settings = {name: localised(value) for name, value in SETTINGS.items()}
        settings |= {f"COUNTERFOIL_{k.upper()}": value for k, value in addresses.kafka().items()}
        settings |= {"COUNTERFOIL_HOST": "127.0.0.1", "COUNTERFOIL_AUTH_ISSUER": issuer}
        self._sources = {"settings": settings} | secrets(addresses)

    def plan(self, container, pod):
        variables = {}
        for source in container["envFrom"]:
            [reference] = source.values()
            variables |= self._sources[reference["name"]]
        for each in container.get("env", []):
            variables[each["name"]] = {"metadata.name": pod}[
                each["valueFrom"]["fieldRef"]["fieldPath"]
            ]
        (self.root / pod).mkdir(exist_ok=True)
        (self.root / pod).chmod(0o777)
        variables |= {"TMPDIR": str(self.root / pod)}
        return container["args"], variables | {"COUNTERFOIL_PORT": str(self.ports.get(pod, 8000))}

    async def handle_async_request(self, request):
        port = next(self._turns[backend_of(request.url.path)])
        url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
        inward = httpx.Request(request.method, url, headers=request.headers, stream=request.stream)
        return await self._transport.handle_async_request(inward)


def secrets(addresses):
    """As the table in docs/deploying.md has them, with a database for each service."""
    dsns = {name: addresses.dsn(name, f"pods_{name}") for name in EVERY if name != RELAY}
    made = {name: {"COUNTERFOIL_DATABASE_URL": dsn} for name, dsn in dsns.items()}
    made["payments"] |= RAIL_SETTINGS
    made["readmodel"]["COUNTERFOIL_CONSOLE_CLIENT_SECRET"] = SECRET
    outboxes = {owner: addresses.dsn(RELAY, f"pods_{owner}") for owner in OWNERS}
    made[RELAY] = {f"COUNTERFOIL_DATABASES__{n.upper()}": dsn for n, dsn in outboxes.items()}
    dsns["outbox_relay"] = outboxes["ledger"]
    made["provision"] = {f"COUNTERFOIL_DATABASES__{n.upper()}": dsn for n, dsn in dsns.items()}
    made["provision"]["COUNTERFOIL_DATABASE_URL"] = addresses.dsn("postgres", "postgres")
    return made


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def tour(addresses, image, provider):
    cluster, specs = Cluster(addresses, provider.issuer, image.root), pods("StatefulSet")
    arguments, variables = cluster.plan(*pods("Job")["provision"]["containers"], "provision")
    await image.output([*arguments, "--replicas", "1"], variables)
    migrations = [
        cluster.plan(c, pod) for n, pod in cluster.pods for c in specs[n]["initContainers"]
    ]
    await asyncio.gather(*(image.output(*each) for each in migrations))
    planned = [cluster.plan(*specs[name]["containers"], pod) for name, pod in cluster.pods]
    stamps = {pod: (image.root / pod).stat().st_mtime_ns for _, pod in cluster.pods}

    def outsider(**options):
        return httpx.AsyncClient(transport=cluster, base_url=f"https://{RULE['host']}", **options)

    async with image.running(planned), httpx.AsyncClient(trust_env=False, timeout=60) as kubelet:
        for name, pod in cluster.pods:
            await eventually(partial(listens, cluster.ports[pod]), 600)
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                path = specs[name]["containers"][0][probe]["httpGet"]["path"]
                await insist(kubelet, "GET", f"http://127.0.0.1:{cluster.ports[pod]}{path}")
        _, grant = provider.grant("cli", {"grant_type": "client_credentials"})
        program = outsider(headers={"Authorization": f"Bearer {grant['access_token']}"})
        payment = await move_money(lambda _: program, Settings(**addresses.kafka()).kafka())
        browser = outsider()
        sent = (await browser.get("/sign-in")).headers["location"]
        assert urlsplit(sent).port == provider.server_port
        await browser.get("/sign-in/callback", params=provider.authorize(sent))
        await read_console(browser, payment)
    wrote = {n for n, pod in cluster.pods if (image.root / pod).stat().st_mtime_ns != stamps[pod]}
    assert wrote == {name for name, pod in specs.items() if scratch_space(pod)}


@pytest.mark.long
def test_the_pods_run_natively_with_their_own_commands_and_variables(tmp_path, image):
    folder = Folder(tmp_path)
    with folder.claim(sandbox=True), providing() as provider:
        provider.roles, provider.lifetime = ["admin"], 1200
        servers = Servers(folder)
        try:
            servers.start_postgres()
            servers.start_kafka()
            asyncio.run(tour(servers.addresses, image, provider))
        finally:
            servers.stop()
