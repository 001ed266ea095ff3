"""The local stack's data folder: its secrets and state, and the addresses that follow."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
from platformdirs import user_data_path

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.ports import HOST, OFFSETS, RAIL_OFFSETS
from counterfoil.common.bus.kafka import login

SERVICES = ("ledger", "payments", "customers", "readmodel")
RELAY = "outbox-relay"
RAIL_PREFIX = "rail-"
DATABASE = KAFKA_USER = "counterfoil"


@dataclass
class State:
    sandbox: bool
    port: int = 0
    one_process: bool = False
    # Whether the simulated counterparties run.
    simulated: bool = False
    # The rails that have processes of their own, by process name.
    rails_apart: list[str] = field(default_factory=list)
    # Whether Kafka holds no record that has still to take effect.
    drained: bool = True
    # Process id and start time by name. The time tells our process from a later one with its id.
    processes: dict[str, tuple[int, float]] = field(default_factory=dict)

    def process(self, name: str) -> psutil.Process | None:
        """The process, if it is still alive."""
        if name not in self.processes:
            return None
        pid, started = self.processes[name]
        try:
            process = psutil.Process(pid)
            ours = abs(process.create_time() - started) < 2
            return process if ours and process.status() != psutil.STATUS_ZOMBIE else None
        except psutil.Error:
            return None


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()

    @classmethod
    def default(cls, sandbox: bool) -> "Folder":
        return cls(user_data_path("counterfoil") / ("sandbox" if sandbox else "books"))

    @classmethod
    def find(cls, path: Path | None) -> "Folder":
        """The named folder. Else the default one that is running, or failing that, exists."""
        choices = [cls(path)] if path else [cls.default(False), cls.default(True)]
        made = [folder for folder in choices if folder.exists]
        running = [folder for folder in made if folder.is_running]
        if not made:
            raise Failure(f"There is no stack in {choices[0].path}. Start one: counterfoil up")
        if len(running) > 1:
            names = " or ".join(str(folder.path) for folder in running)
            raise Failure(f"Two stacks are running. Name one with --data: {names}")
        return (running or made)[0]

    @property
    def exists(self) -> bool:
        return (self.path / "state.json").exists()

    @property
    def is_running(self) -> bool:
        return self.state().process("supervisor") is not None

    @contextmanager
    def claim(self, sandbox: bool) -> Iterator[None]:
        """Make the folder if need be, and keep any other supervisor out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        ours = self.exists or (self.path / "lock").exists()
        if not ours and any(e.name not in ("lost+found", ".DS_Store") for e in self.path.iterdir()):
            raise Failure(f"{self.path} holds other files. Name a new or empty folder with --data.")
        self.path.chmod(0o700)
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Failure(
                    f"A stack is already running in {self.path}. Stop it, or use another --data."
                ) from None
            if not self.exists:
                self._create(sandbox)
            if self.state().sandbox != sandbox:
                kind, flag = ("real books", "without") if sandbox else ("sandbox data", "with")
                raise Failure(
                    f"{self.path} holds {kind}. "
                    f"Start it {flag} --sandbox or --demo, or use another --data."
                )
            yield

    def state(self) -> State:
        saved = json.loads((self.path / "state.json").read_bytes())
        # A later release may have added fields, and been rolled back.
        return State(
            **{each.name: saved[each.name] for each in fields(State) if each.name in saved}
        )

    def save(self, state: State) -> None:
        write_private(self.path / "state.json", json.dumps(asdict(state), indent=2))

    def log(self, name: str) -> Path:
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{name}.log"

    @cached_property
    def passwords(self) -> dict[str, str]:
        passwords: dict[str, str] = json.loads((self.path / "passwords.json").read_bytes())
        return passwords

    def _create(self, sandbox: bool) -> None:
        names = (*SERVICES, RELAY, "postgres", "kafka")
        passwords = {name: secrets.token_hex(24) for name in names}
        write_private(self.path / "passwords.json", json.dumps(passwords, indent=2))
        self.save(State(sandbox))


@dataclass(frozen=True)
class Addresses:
    folder: Folder
    first_port: int

    def port(self, name: str) -> int:
        if name.startswith(RAIL_PREFIX):
            return self.first_port + RAIL_OFFSETS[self.folder.state().rails_apart.index(name)]
        return self.first_port + OFFSETS[name]

    def url(self, service: str) -> str:
        return f"http://{HOST}:{self.port(service)}"

    def dsn(self, name: str, database: str = DATABASE) -> str:
        """For a service, the relay, or `postgres`, the superuser."""
        user = f"{role_of(name)}:{self.folder.passwords[name]}"
        return f"postgresql://{user}@{HOST}:{self.port('postgres')}/{database}?sslmode=disable"

    def kafka(self) -> dict[str, Any]:
        """The settings that name the broker."""
        return {
            "kafka_bootstrap_servers": f"{HOST}:{self.port('kafka')}",
            "kafka_username": KAFKA_USER,
            "kafka_password": self.folder.passwords["kafka"],
        }

    def kafka_connection(self) -> dict[str, Any]:
        """aiokafka's arguments. No variable that was meant for another cluster has a say."""
        servers, password = f"{HOST}:{self.port('kafka')}", self.folder.passwords["kafka"]
        return login.connection(servers, username=KAFKA_USER, password=password)


def role_of(name: str) -> str:
    return {"postgres": "postgres", RELAY: "counterfoil_relay"}.get(name, f"counterfoil_{name}")


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, durably, and readable by the owner alone."""
    draft = path.with_name(f"{path.name}.new")
    with open(
        draft, "w", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600)
    ) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
