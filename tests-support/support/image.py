"""What a container would run, without one: a program, its user, and folders for its volumes."""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from support.deployed import DEPLOY

_DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
USER = int(re.search(r"^USER (\d+)$", _DOCKERFILE, re.MULTILINE)[1])


@dataclass
class Image:
    program: Path
    # Stands for /, and is the only place that its user can write to, but for the real /tmp.
    root: Path
    identity: dict = field(default_factory=dict)

    async def spawn(self, arguments, variables, **options):
        return await asyncio.create_subprocess_exec(
            self.program, *arguments, env=variables, cwd="/", **self.identity, **options
        )

    async def output(self, arguments, variables):
        process = await self.spawn(arguments, variables, stdout=subprocess.PIPE)
        output, _ = await process.communicate()
        assert process.returncode == 0, arguments
        return output.decode().strip()

    @asynccontextmanager
    async def running(self, containers):
        """Each is (arguments, variables), and must end cleanly on SIGTERM."""
        processes = [await self.spawn(*each) for each in containers]
        try:
            yield
        finally:
            for process in processes:
                if process.returncode is None:
                    process.terminate()
            codes = await asyncio.gather(*(process.wait() for process in processes))
        assert codes == [0] * len(processes)


@contextmanager
def installed():
    """The Dockerfile's install step, on what .dockerignore lets in. It downloads the packages.

    Root runs it as the image's user, who cannot reach root's home, and so with the system's Python.
    """
    as_root = os.geteuid() == 0
    with TemporaryDirectory(prefix="image-") as folder:
        top = Path(folder)
        top.chmod(0o755)
        _copy_context(top / "source")
        step = re.search(r"^RUN (.*)$", _DOCKERFILE, re.MULTILINE)[1]
        step = re.sub(r" /(opt|source)", rf" {top}/\1", step)
        programs = {"python": ["/usr/bin/python3" if as_root else sys.executable]}
        programs["pip"] = [sys.executable, "-m", "pip", "--quiet"]
        for program, *arguments in map(shlex.split, step.split("&&")):
            subprocess.run([*programs[program], *arguments], check=True, umask=0o022)
        shutil.rmtree(top / "source")
        (top / "root").mkdir()
        if as_root:
            os.chown(top / "root", USER, USER)
        identity = {"user": USER, "group": USER, "extra_groups": []} if as_root else {}
        yield Image(top / "opt/counterfoil/bin/counterfoil", top / "root", identity)


def _copy_context(target):
    checkout = DEPLOY.parent
    target.mkdir()
    for line in (checkout / ".dockerignore").read_text().split():
        for path in checkout.glob(line[1:]) if line.startswith("!") else ():
            to = target / path.relative_to(checkout)
            if path.is_dir():
                shutil.copytree(path, to, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(path, to)
