"""A private PostgreSQL in the data folder, on loopback, with passwords and full durability."""

import asyncio
import os
import pwd
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import asyncpg
import psutil

from counterfoil.cli.failure import Failure
from counterfoil.cli.provisioning import provision_postgres
from counterfoil.cli.stack import programs
from counterfoil.cli.stack.folder import RELAY, SERVICES, Addresses
from counterfoil.cli.stack.ports import HOST
from counterfoil.cli.stack.supervisor import Child, is_alive, last_line

_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "autovacuum_naptime": "20s",
    # An error's detail and statement can quote a row, and with it personal data.
    "log_error_verbosity": "terse",
    "log_min_error_statement": "panic",
    "log_checkpoints": "off",
}
if sys.platform == "darwin":  # where plain fsync stops at the drive's cache
    _SETTINGS["wal_sync_method"] = "fsync_writethrough"


def _sizes(home: Path) -> dict[str, str]:
    """Neither is used up until the books are large and busy, and then each is needed.

    Random ids touch every page of an index, which is logged whole once after each checkpoint.
    """
    memory, disk = psutil.virtual_memory().total >> 20, shutil.disk_usage(home).free >> 20
    return {
        "shared_buffers": f"{min(max(memory // 8, 128), 4096)}MB",
        "max_wal_size": f"{min(max(disk // 4, 1024), 16_384)}MB",
    }


class Postgres:
    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses
        self._home = addresses.folder.path / "postgres"
        self._cluster = self._home / "cluster"
        major = int((self._cluster / "PG_VERSION").read_text()) if self._cluster.exists() else None
        found = programs.postgres_bin(major)
        if found is None:
            debian = f"postgresql-{major}" if major else "postgresql"
            raise Failure(
                f"PostgreSQL {major or '15 or later'} is not installed. "
                f"Run `apt-get install {debian}` or `brew install postgresql@{major or 17}`."
            )
        self.bin = found

    def child(self) -> Child:
        return Child("postgres", self._spawn, self._prepare)

    def create_cluster(self) -> None:
        """Made under another name and then moved, so that a kill cannot leave half of one."""
        if self._cluster.exists():
            return
        self.clear_away_processes()
        shutil.rmtree(self._home, ignore_errors=True)
        self._home.mkdir(mode=0o700)
        password = self._home / "password"
        password.write_text(self._addresses.folder.passwords["postgres"])
        log = self._addresses.folder.log("postgres")
        with self._unprivileged() as (home, options), log.open("ab") as output:
            command = [f"{self.bin}/initdb", "--pgdata", f"{home}/new", f"--pwfile={home}/password"]
            command += ["--username=postgres", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C"]
            done = subprocess.run(command, stdout=output, stderr=output, check=False, **options)
        password.unlink()
        if done.returncode:
            raise Failure(f"PostgreSQL could not make its cluster; see {log}: {last_line(log)}")
        (self._home / "new").rename(self._cluster)

    def clear_away_processes(self) -> None:
        """Backends can outlive a killed server, and would keep a new one from starting."""
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error):
                if process.info["name"] == "postgres" and Path(process.cwd()).parent == self._home:
                    process.kill()
                    while is_alive(process):
                        time.sleep(0.01)
        (self._cluster / "postmaster.pid").unlink(missing_ok=True)

    def _spawn(self, log: IO[bytes]) -> "subprocess.Popen[bytes]":
        self.clear_away_processes()
        settings = _SETTINGS | _sizes(self._home) | {"port": str(self._addresses.port("postgres"))}
        with self._unprivileged() as (home, options):
            command = [f"{self.bin}/postgres", "-D", f"{home}/cluster"]
            command += [f"--{name}={value}" for name, value in settings.items()]
            return subprocess.Popen(command, stdout=log, stderr=log, **options)

    async def _prepare(self) -> None:
        dsns = {name: self._addresses.dsn(name) for name in (*SERVICES, RELAY)}
        while True:
            try:
                return await provision_postgres(self._addresses.dsn("postgres", "postgres"), dsns)
            except (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError):
                await asyncio.sleep(0.05)

    @contextmanager
    def _unprivileged(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The path by which PostgreSQL reaches its home, and the options to start it with.

        It refuses to run as root, and another user cannot walk through root's folders. So it is
        handed its home as an open descriptor, and the folders above stay as private as they were.
        """
        options: dict[str, Any] = {
            "cwd": "/",
            "stdin": subprocess.DEVNULL,
            "start_new_session": True,
            "env": {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
        }
        if os.geteuid() != 0:
            yield str(self._home), options
            return
        if sys.platform != "linux":
            raise Failure("PostgreSQL will not run as root on this system. Run this without sudo.")
        users = {user.pw_name: user for user in pwd.getpwall()}
        user = users.get("postgres") or users["nobody"]
        if self._home.stat().st_uid != user.pw_uid:
            for path in (*self._home.rglob("*"), self._home):
                os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
        home = os.open(self._home, os.O_RDONLY)
        try:
            identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            yield f"/proc/self/fd/{home}", options | identity | {"pass_fds": [home]}
        finally:
            os.close(home)
