"""Times guards against what it replaces, as whole processes, side by side in one run.

    python -m benchmarks.bench [REPOSITORY] [--config FILE] [--only WORK...]

With no repository it generates one. It works on copies.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from benchmarks.advisories import advisories
from benchmarks.imports import imports
from benchmarks.measure import side_by_side, timed
from benchmarks.monorepo import generate, multiply
from benchmarks.subject import LOCKED, Subject
from guards.cargo.semver import parse_version

TOMLLIB_ONLY = """
import sys, tomllib
for path in sys.stdin.read().split("\\0"):
    with open(path, "rb") as file:
        try:
            tomllib.load(file)
        except ValueError:
            pass
"""


class Bench(Subject):
    def check(self) -> None:
        folders = self.workspaces(self.root)
        files = {
            *self.root.rglob("Cargo.toml"),
            *(w / "Cargo.lock" for w in self.locked(self.root)),
        }
        # With the same config, the same guards are loaded.
        empty = self.scratch / "empty"
        timed(["git", "init", "-q", str(empty)])
        if (own := self.root / "guards.toml").exists():
            shutil.copy(own, empty)
        commands = self.guards(self.root), self.guards(empty), [sys.executable, "-c", TOMLLIB_ONLY]
        ours, idle, bare = side_by_side(self.runs, *commands, given="\0".join(map(str, files)))
        print(
            f"all guards, {len(folders)} workspaces: {ours.seconds:.3f} s,"
            f" {ours.mebibytes:.0f} MiB; tomllib on {len(files)} files: {bare.seconds:.3f} s;"
            f" ratio {ours.seconds / bare.seconds:.2f}"
        )
        print(f"  with no files: {idle.seconds:.3f} s; ratio {idle.seconds / bare.seconds:.2f}")

    def health(self) -> None:
        folders = self.locked(self.copy("health"))
        for folder in folders:
            timed([*LOCKED, "--config", "net.retry=0"], folder)
        theirs = sum(timed([*LOCKED, "--offline"], folder).seconds for folder in folders)
        (ours,) = side_by_side(self.runs, self.guards(self.root, "lock-health"))
        print(
            f"lock-health: {ours.seconds:.3f} s; cargo in {len(folders)} workspaces:"
            f" {theirs:.1f} s; {theirs / ours.seconds:.0f} times faster"
        )

    def align(self) -> None:
        warm_up = timed(self.guards(self.copy("warm-up"), "align", "--format", "json"))
        ours_root, loop_root = self.copy("align"), self.copy("loop")
        ours = timed(self.guards(ours_root, "align", "--offline"))
        seconds, calls = _one_call_a_pin(loop_root, warm_up.stdout)
        our_calls = re.search(r"in ([\d,]+) cargo call", ours.stdout)
        print(
            f"align: {ours.seconds:.2f} s, {our_calls[1] if our_calls else 0} cargo calls;"
            f" one call a pin: {seconds:.1f} s, {calls} calls;"
            f" {seconds / ours.seconds:.0f} times faster"
        )
        locks = [(w / "Cargo.lock").relative_to(ours_root) for w in self.locked(ours_root)]
        changed = [lock for lock in locks if _differ(ours_root / lock, self.root / lock)]
        accepted = sum(
            not timed([*LOCKED, "--offline"], ours_root / p.parent).status for p in changed
        )
        unlike = [str(lock) for lock in locks if _differ(ours_root / lock, loop_root / lock)]
        print(f"  {len(changed)} locks changed, and cargo accepts {accepted} of them")
        print(f"  {len(unlike)} differ from the loop's", *unlike[:10], sep="\n    ")

    def diff(self) -> None:
        root = self.copy("diff")
        timed(["git", "-c", "user.name=bench", "-c", "user.email=", "commit", "-qm", "Start"], root)
        timed(self.guards(root, "align", "--offline"))
        ours, check = side_by_side(self.runs, self.guards(root, "diff"), self.guards(root))
        print(
            f"diff, {ours.stdout.splitlines()[0]}: {ours.seconds:.3f} s;"
            f" a check: {check.seconds:.3f} s; ratio {ours.seconds / check.seconds:.2f}"
        )

    def reach(self) -> None:
        root = self.copy("reach")
        timed(["git", "-c", "user.name=bench", "-c", "user.email=", "commit", "-qm", "Start"], root)
        for source in sorted(root.rglob("lib.rs"))[::10]:
            source.write_bytes(source.read_bytes() + b"\n")
        since = self.guards(root, "workspaces", "--since", "HEAD")
        ours, check = side_by_side(self.runs, since, self.guards(root))
        print(
            f"workspaces --since, {len(ours.stdout.splitlines())} reached: {ours.seconds:.3f} s;"
            f" a check: {check.seconds:.3f} s; ratio {ours.seconds / check.seconds:.2f}"
        )

    def scale(self) -> None:
        large = self.copy("large")
        multiply(large, self.workspaces(large), 10)
        timed(["git", "add", "-Af"], large)
        one, ten = side_by_side(self.runs, self.guards(self.root), self.guards(large))
        print(
            f"all guards, {len(self.workspaces(large))} workspaces: {ten.seconds:.2f} s,"
            f" {ten.mebibytes:.0f} MiB; as it is: {one.seconds:.3f} s;"
            f" ratio {ten.seconds / one.seconds:.1f}"
        )


def _one_call_a_pin(root: Path, report: str) -> tuple[float, int]:
    """Takes its versions from align's report, so that both do the same work.

    Goes round until no pin moves: a call may be refused, or move another pin too.
    """
    moves = [c for c in json.loads(report)["changes"] if c["kind"] in ("upgraded", "downgraded")]
    targets = {(move["name"], parse_version(move["to"]).range): move["to"] for move in moves}
    locks = sorted({root / lock for move in moves for lock in move["locks"]})
    seconds, calls = 0.0, 0
    seen = []
    while (pins := list(_off_target(locks, targets))) not in seen:
        seen.append(pins)
        for lock, name, old, new in pins:
            if f'name = "{name}"\nversion = "{old}"' in lock.read_text():
                command = ["cargo", "update", "--offline", f"{name}@{old}", "--precise", new]
                seconds += timed(command, lock.parent).seconds
                calls += 1
    return seconds, calls


def _off_target(
    locks: list[Path], targets: dict[tuple[str, str], str]
) -> Iterator[tuple[Path, str, str, str]]:
    for lock in locks:
        for package in tomllib.loads(lock.read_text())["package"]:
            name, old = package["name"], package["version"]
            new = targets.get((name, parse_version(old).range), old)
            if new != old and package.get("source", "").startswith(("registry", "sparse")):
                yield lock, name, old, new


def _differ(one: Path, other: Path) -> bool:
    return one.read_bytes() != other.read_bytes()


def main() -> None:
    works = {
        "check": Bench.check,
        "health": Bench.health,
        "scale": Bench.scale,
        "advisories": advisories,
        "imports": imports,
        "diff": Bench.diff,
        "reach": Bench.reach,
        "align": Bench.align,
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository", type=Path, nargs="?")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    parser.add_argument("--unlike", action="store_true", help="generate workspaces that all differ")
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--keep", action="store_true", help="keep the copies")
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="bench-"))
    try:
        root = (
            options.repository.resolve()
            if options.repository
            else generate(scratch, options.unlike)
        )
        bench = Bench(root, options.config, scratch, options.runs)
        for work in options.only:
            works[work](bench)
            sys.stdout.flush()
    finally:
        if options.keep:
            print(f"the copies are in {scratch}")
        else:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
