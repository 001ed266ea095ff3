"""`counterfoil up`, run and driven as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import Folder
from support.basics import eventually

COUNTERFOIL = Path(sys.executable).with_name("counterfoil")


class LocalStack:
    def __init__(self, home, program=COUNTERFOIL, **variables):
        self.home = home
        self.data = home / "the data"
        self.program = program
        self.port = ports.free_span()
        self.variables = os.environ | {"COUNTERFOIL_DATA": str(self.data)} | variables
        self.process = None

    def run(self, *arguments, seconds=200, **variables):
        return subprocess.run(
            [self.program, *arguments],
            env=self.variables | variables,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=seconds,
        )

    def up(self, *flags):
        with (self.home / "up.log").open("w") as log:
            self.process = subprocess.Popen(
                [self.program, "up", "--port", str(self.port), *flags],
                env=self.variables,
                cwd=self.home,
                stdout=log,
                stderr=log,
            )
        while "Dashboard:" not in self.output:
            assert self.process.poll() is None, self.output
            time.sleep(0.05)
        self.status = self.until_ready()
        self.token = self.run("token").stdout.strip()
        return self

    @property
    def output(self):
        return (self.home / "up.log").read_text()

    def until_ready(self):
        while (asked := self.run("status", "--json")).returncode:
            assert self.process.poll() is None, self.output
        return json.loads(asked.stdout)

    def down(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(120)

    def live(self, name):
        return Folder(self.data).state().process(name)

    async def kill(self, name):
        """With SIGKILL. Returns once it has been started again."""
        victim = self.live(name)
        victim.kill()
        await eventually(lambda: self.live(name) not in (None, victim))

    def processes(self):
        """All that the stack has running."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def client(self, service):
        sandbox = self.status["sandbox"]
        return httpx.AsyncClient(
            base_url=sandbox["url"] if service == "sandbox" else self.status["urls"][service],
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=90,
            trust_env=False,
            verify=False,
        )

    def verify(self):
        audit = self.run("verify", "--wait", "120")
        assert audit.returncode == 0, audit.stdout + audit.stderr

    def clear_up(self):
        if self.process and self.process.poll() is None:
            self.down()
        if Folder(self.data).exists:
            for name in Folder(self.data).state().processes:
                with suppress(psutil.Error, AttributeError):
                    self.live(name).kill()


@contextmanager
def local_stack(home, **options):
    stack = LocalStack(home, **options)
    try:
        yield stack
    finally:
        stack.clear_up()
