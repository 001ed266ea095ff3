"""A private, one-node Apache Kafka in the data folder, on loopback, with SASL and fsync."""

import asyncio
import os
import subprocess
import tempfile
from base64 import urlsafe_b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import IO

from aiokafka.errors import KafkaError
from platformdirs import user_cache_path

from counterfoil.cli.failure import Failure
from counterfoil.cli.provisioning import provision_kafka
from counterfoil.cli.stack import programs
from counterfoil.cli.stack.folder import KAFKA_USER, Addresses, write_private
from counterfoil.cli.stack.ports import HOST
from counterfoil.cli.stack.supervisor import Child

_OR_ELSE = "or run without Kafka: counterfoil up --one-process"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_PARTITIONS = 3
# The quick compiler alone: a broker this small spends more on optimising than it gets back.
_JVM = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN")


class Kafka:
    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses
        self._home = addresses.folder.path / "kafka"
        self._libraries: Path | None = None
        java = programs.java()
        if java is None:
            raise Failure(
                "Kafka needs Java 17 or later. Run `apt-get install default-jre-headless` "
                f"or `brew install openjdk`, {_OR_ELSE}"
            )
        self._java = java

    @property
    def connection(self) -> dict[str, object]:
        return self._addresses.kafka_connection()

    def child(self) -> Child:
        return Child("kafka", self._spawn, self._prepare)

    async def obtain(self, say: Callable[[str], None]) -> None:
        """Use KAFKA_HOME, or the copy in the user's cache, which Maven fetches the first time."""
        if home := os.environ.get("KAFKA_HOME"):
            self._libraries = Path(home, "libs").absolute()
            if not any(self._libraries.glob("kafka_*.jar")):
                raise Failure(f"KAFKA_HOME={home} has no libs/kafka_*.jar. Unset it, {_OR_ELSE}")
            return
        pom = (files("counterfoil.cli.stack") / "pom.xml").read_bytes()
        self._libraries = user_cache_path("counterfoil") / f"kafka-{sha256(pom).hexdigest()[:12]}"
        if not self._libraries.exists():
            say("Downloading Apache Kafka, once (about 45 MB)")
            await self._download(pom, self._libraries)

    async def _download(self, pom: bytes, libraries: Path) -> None:
        maven = programs.maven()
        if maven is None:
            raise Failure(
                "Maven is needed to download Kafka. Run `apt-get install maven` "
                f"or `brew install maven`, {_OR_ELSE}"
            )
        libraries.parent.mkdir(parents=True, exist_ok=True)
        log = self._addresses.folder.log("maven")
        with tempfile.TemporaryDirectory(dir=libraries.parent) as work, log.open("wb") as output:
            await asyncio.to_thread(Path(work, "pom.xml").write_bytes, pom)
            process = await asyncio.create_subprocess_exec(
                *(maven, "--batch-mode", _COPY_DEPENDENCIES),
                *("-DoutputDirectory=libs", "-DincludeScope=runtime"),
                cwd=work,
                stdout=output,
                stderr=output,
                env=os.environ | {"JAVA_HOME": str(self._java.parent.parent)},
            )
            try:
                failed = await process.wait()
            except asyncio.CancelledError:
                process.kill()
                raise
            if failed:
                raise Failure(
                    f"Maven could not download Kafka. See {log} and try again, {_OR_ELSE}"
                )
            # Moved whole, so that the cache is never half filled. Another stack may have won.
            if not await asyncio.to_thread(libraries.exists):
                await asyncio.to_thread(Path(work, "libs").rename, libraries)

    def _spawn(self, log: IO[bytes]) -> "subprocess.Popen[bytes]":
        self._home.mkdir(exist_ok=True)
        if not (self._home / "records").exists():
            self._format(log)
        write_private(self._home / "server.properties", self._properties("records"))
        return self._run(log, "kafka.Kafka", "server.properties")

    def _format(self, log: IO[bytes]) -> None:
        """Under a name of its own, since a formatter from a killed run may still be at work."""
        # The first byte keeps the id from starting with a dash, which would read as an option.
        cluster = urlsafe_b64encode(b"\x04" + os.urandom(15)).decode().rstrip("=")
        with tempfile.TemporaryDirectory(dir=self._home) as work:
            draft = Path(work).name
            write_private(Path(work, "server.properties"), self._properties(f"{draft}/records"))
            tool = ("kafka.tools.StorageTool", "format", "-t", cluster)
            if self._run(log, *tool, "-c", f"{draft}/server.properties").wait():
                see = self._addresses.folder.log("kafka")
                raise Failure(f"Kafka could not make its storage. See {see}, {_OR_ELSE}")
            Path(work, "records").rename(self._home / "records")

    def _run(self, log: IO[bytes], *arguments: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [self._java, *_JVM, "-cp", f"{self._libraries}/*", *arguments],
            cwd=self._home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    async def _prepare(self) -> None:
        while True:
            try:
                return await provision_kafka(self.connection, _PARTITIONS, replicas=1)
            except (KafkaError, OSError):
                await asyncio.sleep(0.1)

    def _properties(self, records: str) -> str:
        client = f"{HOST}:{self._addresses.port('kafka')}"
        controller = f"{HOST}:{self._addresses.port('kafka-controller')}"
        password = self._addresses.folder.passwords["kafka"]
        login = (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="{KAFKA_USER}" password="{password}" user_{KAFKA_USER}="{password}";'
        )
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": records,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"CLIENT://{client},CONTROLLER://{controller}",
            "inter.broker.listener.name": "CLIENT",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "sasl.mechanism.controller.protocol": "PLAIN",
            "listener.name.client.plain.sasl.jaas.config": login,
            "listener.name.controller.plain.sasl.jaas.config": login,
            # With no replica to fall back on, an acknowledgement has to mean "on disk".
            "log.flush.interval.messages": 1,
            "log.retention.ms": -1,
            "offsets.retention.minutes": 10 * 365 * 24 * 60,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.coordinator.append.linger.ms": 0,
            # A killed broker cannot come back until its old session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            # Or it writes and flushes an empty record twice a second.
            "metadata.max.idle.interval.ms": 0,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
        }
        return "".join(f"{name}={value}\n" for name, value in properties.items())
