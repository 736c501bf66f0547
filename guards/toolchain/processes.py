"""Running the user's own commands, so that none of their children outlives an interrupt."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from guards.errors import CannotRun
from guards.repo.git import environment_outside_hooks, find_program

_POLL_SECONDS = 0.2


class Finished(NamedTuple):
    status: int
    # Standard output and standard error, interleaved.
    output: bytes


def find_command(program: str, start: Path) -> str:
    """Looks for a bare name on PATH, and for a path relative to `start`.

    A path that is not found there is returned as it is, to be found where the command runs.
    """
    if os.path.basename(program) != program:
        return shutil.which(start / program) or program
    if found := find_program(program):
        return found
    raise CannotRun(f"cannot run `{program}`: it is not on PATH")


def run_command(
    command: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    while_waiting: Callable[[float], None],
) -> Finished:
    """`while_waiting` is told the seconds so far. If it raises, the command is killed."""
    # Use a file, because a server that the command leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment_outside_hooks() | dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRun(f"cannot run {command[0]}: {error.strerror}") from error
        try:
            start = time.monotonic()
            while process.returncode is None:
                while_waiting(time.monotonic() - start)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        finally:
            kill(process)
            process.wait()
        output.seek(0)
        return Finished(process.returncode, output.read())


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kills the process and whatever it has started, such as git or rustc."""
    if process.returncode is not None:
        return
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            # Cargo.exe is rustup's shim, whose child would live on.
            taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
            subprocess.run([taskkill, "/T", "/F", "/PID", str(process.pid)], capture_output=True)
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
