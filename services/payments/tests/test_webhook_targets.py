"""Where a webhook may go. Only loopback servers that the test starts are ever dialled."""

import ipaddress
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from counterfoil.common.errors import Problem
from counterfoil.payments.webhooks import posting, targets
from support.basics import new_id, refusal
from support.receiver import receiver
from support.webhooks import running


@pytest.fixture
async def hooks(database):
    async with running(database) as hooks:
        yield hooks


NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1
    192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    0x7f.1 2130706433 0177.0.0.1 127.1 １２７.0.0.1 [::] [::1] [::ffff:127.0.0.1] [::127.0.0.1]
    [64:ff9b::a00:1] [64:ff9b:1::1] [2001::1] [2001:db8::1] [2002:7f00:1::] [fc00::1]
    [fd00:ec2::254] [fe80::1] [fec0::1] [ff02::1]
"""  # noqa: RUF001


def test_only_public_addresses_pass_however_they_are_spelt():
    """Nothing is resolved or dialled here."""

    def is_public(host):
        return targets.is_public(ipaddress.ip_address(targets.parse(f"https://{host}/").host))

    assert list(filter(is_public, NOT_PUBLIC.split())) == []
    assert all(map(is_public, ["8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::808:808]"]))
    with pytest.raises(Problem, match="non-public"):
        targets.require_public("two.test", ["8.8.8.8", "10.0.0.1"])


def test_a_url_is_taken_apart_or_refused_with_its_fault():
    assert targets.parse("HTTPS://Bücher.test/é?a=1") == (
        ("https", "xn--bcher-kva.test", 443, "/%C3%A9?a=1", "xn--bcher-kva.test")
    )
    assert targets.parse("http://[::1]:81") == ("http", "::1", 81, "/", "[::1]:81")
    for url, fault in {
        "team.test/hook": "relative URL",
        "ftp://team.test/": "https://host/path",
        "https://team.test:0/": "https://host/path",
        "https://team.test:70000/": "port",
        "https://me:pw@team.test/": "password",
        "https://team.test/#part": "fragment",
        "https://team..test/": "63 characters",
    }.items():
        with pytest.raises(Problem, match=fault):
            targets.parse(url)


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows only the `.test` names put here, and notes what it is asked."""
    known, real = {"asked": []}, socket.getaddrinfo

    def look_up(host, *arguments, **more):
        name = host.decode() if isinstance(host, bytes) else host
        if name != "127.0.0.1":
            known["asked"].append(name)
            if name not in known:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **more)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for team.test, whose certificate the sender trusts."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=team.test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("team.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (file := tmp_path / "team.pem").write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    posting._trust.cache_clear()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    yield context
    posting._trust.cache_clear()


async def test_outside_the_sandbox_loopback_is_refused_at_creation_and_at_each_connection(
    database, names, tls
):
    with receiver(tls=tls) as team, receiver() as plain:
        named = team.url.replace("127.0.0.1", "team.test")
        async with running(database) as sandbox:
            earlier = [await sandbox.create(url) for url in (team.url, plain.url)]
        async with running(database, sandbox=False) as hooks:
            # The name leads nowhere when it is checked, and to loopback afterwards.
            rebound = await hooks.create(named)
            names["team.test"] = "127.0.0.1"
            for url in (team.url, named, plain.url):
                response = await hooks.http.post("/v1/webhooks", json={"id": new_id(), "url": url})
                assert refusal(response) == (422, "target_not_allowed")
            await hooks.emit()
            for endpoint in (*earlier, rebound):
                (failed,) = await hooks.settled(endpoint, "failed")
                assert {a["error"].split(":")[0] for a in failed["attempts"]} == {
                    "target_not_allowed"
                }
    assert (team.connections, plain.connections) == (0, 0)


async def test_the_address_that_was_checked_is_dialled_and_tls_checks_the_name(hooks, names, tls):
    names["team.test"] = names["other.test"] = "127.0.0.1"
    with receiver(tls=tls) as team:
        right, wrong, missing = [
            await hooks.create(team.url.replace("127.0.0.1", name))
            for name in ("team.test", "other.test", "missing.test")
        ]
        await hooks.emit()
        await hooks.settled(right, "delivered")
        for endpoint, cause in ((wrong, "CERTIFICATE_VERIFY_FAILED"), (missing, "not resolve")):
            (failed,) = await hooks.settled(endpoint, "failed")
            assert cause in failed["attempts"][0]["error"]
    assert [heard.headers["host"] for heard in team.heard] == [f"team.test:{team.server_port}"]
    assert names["asked"].count("team.test") == 1
