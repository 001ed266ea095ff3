"""Finds the system programs that the local stack runs.

Set-up runs this file as a script, before anything is installed, to learn which are missing. So it
imports only the standard library.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from glob import glob
from pathlib import Path

_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)
_JAVA_FOLDERS = ("/opt/homebrew/opt/openjdk*/bin", "/usr/local/opt/openjdk*/bin")


def postgres_bin(major: int | None = None) -> Path | None:
    """The folder of the newest PostgreSQL from 15 on, or of the version that a cluster needs."""
    found = {
        version: program.parent
        for program in _candidates("postgres", _POSTGRES_FOLDERS)
        if (version := _version(program, "--version")) >= 15 and major in (None, version)
    }
    return found[max(found)] if found else None


def java() -> Path | None:
    home = [f"{os.environ['JAVA_HOME']}/bin"] if os.environ.get("JAVA_HOME") else []
    # On macOS `java` is on the path even when none is installed, so each one is asked.
    programs = _candidates("java", (*home, *_JAVA_FOLDERS))
    return next((program for program in programs if _version(program, "-version") >= 17), None)


def maven() -> str | None:
    return shutil.which("mvn")


def _candidates(name: str, folders: Iterable[str]) -> list[Path]:
    paths = [shutil.which(name), *(path for folder in folders for path in glob(f"{folder}/{name}"))]
    return list(dict.fromkeys(Path(path).resolve() for path in paths if path))


def _version(program: Path, flag: str) -> int:
    said = subprocess.run([program, flag], capture_output=True, text=True, check=False)
    number = re.search(r'(?:version "|\(PostgreSQL\) )(\d+)', said.stdout + said.stderr)
    return int(number[1]) if number else 0


if __name__ == "__main__":
    needed = {"postgres": postgres_bin(), "java": java(), "mvn": maven()}
    print(*(name for name, program in needed.items() if program is None))
