"""Runs PostgreSQL's client programs. A password goes in the environment, never in the arguments."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack import programs


def find(name: str, major: int) -> str:
    """Of the server's own version if that is installed: an older one refuses the server."""
    folder = programs.postgres_bin(major)
    found = (folder and shutil.which(name, path=folder)) or shutil.which(name)
    if not found:
        install = f"`apt-get install postgresql-client-{major}`"
        raise Failure(f"{name} is not installed. Run {install} or `brew install libpq`.")
    return found


@contextmanager
def running(
    program: str, *arguments: str, dsn: str | None = None, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """The block ends when the program has, and fails with its last words if it failed."""
    command, variables = [program, *arguments], dict(os.environ)
    if dsn:
        address, password = _without_password(dsn)
        command += ["--no-password", f"--dbname={address}"]
        variables["PGTARGETSESSIONATTRS"] = "primary"  # the host that the services would choose
        variables |= {"PGPASSWORD": password} if password else {}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | streams
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, env=variables, stderr=said, **streams)
        try:
            yield process
        except BaseException as error:
            # If it stopped reading, it has failed, and says why.
            if not (process.stdin and isinstance(error, BrokenPipeError)):
                process.kill()
                raise
        finally:
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(BrokenPipeError):
                    pipe.close()
            process.wait()
        if process.returncode:
            said.seek(0)
            words = said.read(2000).decode(errors="replace").strip()
            raise Failure(f"{os.path.basename(program)} failed: {words or process.returncode}")


def _without_password(dsn: str) -> tuple[str, str]:
    parts = urlsplit(dsn)
    options = dict(parse_qsl(parts.query))
    password = options.pop("password", unquote(parts.password or ""))
    host = parts.netloc.rpartition("@")[2]
    user = f"{parts.username}@" if parts.username else ""
    query = urlencode(options, quote_via=quote)
    return f"postgresql://{user}{host}{parts.path}{'?' * bool(query)}{query}", password
