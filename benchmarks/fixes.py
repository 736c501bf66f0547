"""What the fixes cost on a network and in cargo calls, and what reviewing their result costs."""

import os
import shlex
import shutil
from statistics import median

from benchmarks.measure import side_by_side, timed
from benchmarks.subject import Subject

_ROUNDS = 3


def online(subject: Subject) -> None:
    root = subject.copy("online")
    times: dict[str, list[float]] = {"": [], "--offline": []}
    for _ in range(_ROUNDS + 1):
        for flag, seconds in times.items():
            seconds.append(timed(subject.guards(root, "align", *flag.split())).seconds)
            timed(["git", "checkout", "-q", "."], root)
    # The first round warms the cache.
    connected, offline = (median(seconds[1:]) for seconds in times.values())
    print(
        f"align online: {connected:.2f} s; offline: {offline:.2f} s;"
        f" ratio {connected / offline:.2f}"
    )


def calls(subject: Subject) -> None:
    """Each distinct input is put to cargo in one workspace, so the manifests count the inputs."""
    log, script = subject.scratch / "calls.log", subject.scratch / "counting-cargo"
    cargo = shlex.quote(shutil.which("cargo") or "cargo")
    script.write_text(f'#!/bin/sh\necho "$1 $PWD" >> {shlex.quote(str(log))}\nexec {cargo} "$@"\n')
    script.chmod(0o755)
    root = subject.copy("calls")
    for command in ("align", "bump"):
        log.write_text("")
        os.environ["CARGO"] = str(script)
        timed(subject.guards(root, command))
        del os.environ["CARGO"]
        made = log.read_text().splitlines()
        inputs = len({line for line in made if line.startswith("update ")}) or 1
        locks = len(timed(["git", "diff", "--name-only"], root).stdout.splitlines())
        print(
            f"{command}: {len(made)} cargo calls for {inputs} inputs,"
            f" {len(made) / inputs:.2f} each; {locks} locks"
        )
        timed(["git", "checkout", "-q", "."], root)


def diff(subject: Subject) -> None:
    root = subject.copy("diff")
    timed(["git", "-c", "user.name=bench", "-c", "user.email=", "commit", "-qm", "Start"], root)
    timed(subject.guards(root, "align"))
    ours, check = side_by_side(subject.runs, subject.guards(root, "diff"), subject.guards(root))
    print(
        f"diff, {ours.stdout.splitlines()[0]}: {ours.seconds:.3f} s;"
        f" a check: {check.seconds:.3f} s; ratio {ours.seconds / check.seconds:.2f}"
    )
