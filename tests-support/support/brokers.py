"""A Kafka cluster as a provider runs it: TLS, passwords or client certificates, and ACLs."""

import re
import secrets
import shutil
import subprocess
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import KAFKA_USER
from counterfoil.cli.stack.kafka import Kafka
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.settings import Settings
from support.basics import eventually

ADMIN = "admin"
USERS = (ADMIN, *(f"counterfoil-{name}" for name in EVERY), "cards", "shop", "audit", "bridge")
_MODULES = "org.apache.kafka.common.security"


class Broker(Kafka):
    """The local stack's own listener stays, for the other brokers and the simulated bank."""

    def __init__(self, cluster, number):
        super().__init__(cluster.addresses)
        self.number, self._cluster = number, cluster
        self._home = cluster.addresses.folder.path / f"broker-{number}"
        self._home.mkdir()
        first = cluster.first_port + 4 * number
        listeners = ("CLIENT", "CONTROLLER", "SASL", "CERT")
        self.ports = {name: port for port, name in enumerate(listeners, first)}
        if number == 0:
            self.ports["CLIENT"] = cluster.addresses.port("kafka")
        self.process = None

    def start(self):
        with self._addresses.folder.log(self._home.name).open("ab") as log:
            self.process = self._spawn(log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def format(self, logins):
        (self._home / "server.properties").write_text(self._properties("records"))
        tool = ("kafka.tools.StorageTool", "format", "-t", "BHRlc3RzLWNsdXN0ZXItMQ")
        users = [word for login in logins for word in ("--add-scram", login)]
        assert not self._run(subprocess.DEVNULL, *tool, "-c", "server.properties", *users).wait()

    def copy_storage(self, formatted):
        """Which saves starting Java twice more."""
        shutil.copytree(formatted._home / "records", self._home / "records")
        meta = self._home / "records" / "meta.properties"
        text = re.sub(r"directory\.id=.*\n", "", meta.read_text())
        meta.write_text(text.replace("node.id=0", f"node.id={self.number}"))

    def _properties(self, records):
        cluster, count = self._cluster, len(self._cluster.brokers)
        voters = [f"{b.number}@{ports.HOST}:{b.ports['CONTROLLER']}" for b in cluster.brokers]
        plain = " ".join(f'user_{user}="{word}"' for user, word in cluster.passwords.items())
        scram = f"{_MODULES}.scram.ScramLoginModule required;"
        changes = {
            "node.id": self.number,
            "controller.quorum.voters": ",".join(voters),
            "listeners": ",".join(f"{name}://{ports.HOST}:{p}" for name, p in self.ports.items()),
            "listener.security.protocol.map": (
                "CLIENT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT,SASL:SASL_SSL,CERT:SSL"
            ),
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f"{_MODULES}.plain.PlainLoginModule required {plain};"
            ),
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.cert.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": cluster.keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": cluster.authority.file,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:{KAFKA_USER};User:{ADMIN}",
            "offsets.topic.replication.factor": count,
            "min.insync.replicas": count // 2 + 1,
            # Kafka's defaults, where the local stack's are for a broker that is alone.
            "log.flush.interval.messages": 2**63 - 1,
            "broker.session.timeout.ms": 9000,
            "broker.heartbeat.interval.ms": 2000,
        }
        return super()._properties(records) + "".join(f"{k}={v}\n" for k, v in changes.items())


class Brokers:
    def __init__(self, addresses, authority, count):
        self.addresses, self.authority = addresses, authority
        self.first_port = ports.free_span()
        self.passwords = {user: secrets.token_hex(12) for user in USERS}
        self.keystore = addresses.folder.path / "broker.pem"
        self.keystore.write_text("".join(f.read_text() for f in authority.issue("broker")))
        self.brokers = [Broker(self, number) for number in range(count)]

    async def start(self):
        for broker in self.brokers:
            await broker.obtain(print)
        first, *others = self.brokers
        first.format(f"SCRAM-SHA-512=[name={u},password={p}]" for u, p in self.passwords.items())
        for broker in others:
            broker.copy_storage(first)
        for broker in self.brokers:
            broker.start()

        async def all_joined():
            described = await self.ask(AIOKafkaAdminClient.describe_cluster)
            return described and len(described["brokers"]) == len(self.brokers)

        await eventually(all_joined, 240)

    def stop(self):
        for broker in self.brokers:
            broker.kill()

    def by_password(self, user, mechanism="SCRAM-SHA-512"):
        return self._listener("SASL") | {
            "kafka_username": user,
            "kafka_password": self.passwords[user],
            "kafka_sasl_mechanism": mechanism,
        }

    def by_certificate(self, name):
        """Kafka knows it as `CN=<name>`."""
        cert_file, key_file = self.authority.issue(name, password="opens the key")
        return self._listener("CERT") | {
            "kafka_cert_file": str(cert_file),
            "kafka_key_file": str(key_file),
            "kafka_key_password": "opens the key",
        }

    def connection(self, user):
        return Settings(**self.by_password(user)).kafka()

    async def ask(self, question, *arguments):
        """As the administrator. None if the cluster cannot answer just now."""
        connection = Settings(**self.by_password(ADMIN, "PLAIN")).kafka()
        admin = AIOKafkaAdminClient(**connection, request_timeout_ms=5000)
        try:
            with suppress(KafkaError, OSError):
                await admin.start()
                return await question(admin, *arguments)
            return None
        finally:
            await admin.close()

    def _listener(self, name):
        servers = ",".join(f"{ports.HOST}:{broker.ports[name]}" for broker in self.brokers)
        return {"kafka_bootstrap_servers": servers, "kafka_ca_file": str(self.authority.file)}
