"""What is safe by default. Nothing here connects to anything."""

import ssl

import pytest

from counterfoil.common.errors import Problem
from counterfoil.common.settings import Settings
from support.certificates import Authority

LOGIN = {"username": "ledger", "password": "secret"}


def kafka(servers="kafka.example:9093", **settings):
    named = {f"kafka_{name}": value for name, value in settings.items()}
    return Settings(kafka_bootstrap_servers=servers, **named).kafka()


@pytest.mark.parametrize(
    ("servers", "settings", "protocol"),
    [
        ("kafka.example:9092", {}, None),
        ("kafka.example:9092", {"tls": True}, "SSL"),
        ("kafka.example:9092", LOGIN, "SASL_SSL"),
        ("kafka.example:9092", LOGIN | {"sasl_mechanism": "SCRAM-SHA-256"}, "SASL_SSL"),
        ("127.0.0.1:9092,192.0.2.1:9092", LOGIN, "SASL_SSL"),
        ("127.0.0.1.example:9092", LOGIN, "SASL_SSL"),
        ("kafka.example:9092", LOGIN | {"tls": False}, "SASL_PLAINTEXT"),
        ("127.0.0.1:9092,localhost:9093,[::1]:9094", LOGIN, "SASL_PLAINTEXT"),
    ],
)
def test_a_password_leaves_the_machine_in_clear_only_if_asked(servers, settings, protocol):
    arguments = kafka(servers, **settings)
    assert arguments.get("security_protocol") == protocol
    if protocol in ("SSL", "SASL_SSL"):
        context = arguments["ssl_context"]
        assert (context.check_hostname, context.verify_mode) == (True, ssl.CERT_REQUIRED)


def test_settings_that_cannot_work_are_named(tmp_path):
    authority = Authority(tmp_path)
    cert_file, key_file = authority.issue("ledger", password="secret")
    certified = {"cert_file": cert_file, "key_file": key_file}
    assert kafka(**certified, key_password="secret")["security_protocol"] == "SSL"
    for message, settings in {
        "KAFKA_PASSWORD": {"username": "ledger"},
        "both a user name and a password": {"password": "secret"},
        "needs its certificate": {"key_file": key_file},
        "turned off": {"tls": False, "ca_file": authority.file},
        "missing.pem cannot be used": {"ca_file": tmp_path / "missing.pem"},
        "key cannot be used": {"ca_file": key_file},
        "encrypted key needs its password": certified,
    }.items():
        with pytest.raises(Problem, match=message):
            kafka(**settings)
