"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[1]
# Like the installed command, `-P` does not search the current folder for modules.
GUARDS = [sys.executable, "-P", "-m", "guards"]


class Run(NamedTuple):
    seconds: float
    # Of the process and its children.
    cpu_seconds: float
    mebibytes: float
    status: int
    stdout: str
    stderr: str


def timed(command: list[str], folder: Path = PROJECT, given: str = "") -> Run:
    environment = os.environ | {"PYTHONPATH": str(PROJECT)}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
    ):
        stdin.write(given)
        stdin.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=stdin, stdout=stdout, stderr=stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu = usage.ru_utime + usage.ru_stime
        return Run(seconds, cpu, mebibytes, process.returncode, stdout.read(), stderr.read())


def side_by_side(runs: int, *commands: list[str], given: str = "") -> list[Run]:
    """Each command's medians. They take turns, so that all meet the same load, after a warm-up."""
    rounds = [[timed(command, given=given) for command in commands] for _ in range(runs + 1)][1:]
    for run in rounds[0]:
        if run.status not in (0, 1) or "Traceback" in run.stderr:
            sys.exit(run.stderr)
    return [
        Run(*(median(run[field] for run in column) for field in range(3)), *column[0][3:])
        for column in zip(*rounds, strict=True)
    ]
