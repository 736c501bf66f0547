"""Runs `align`, `bump` and the advisories fix on real repositories, beside a plain `cargo update`.

    python -m benchmarks.solver REPOSITORY... [--only FIX]... [--keep FOLDER]

It needs the registry and an advisory database. Locks with any other source than crates.io are left
out, and the repository's own guards.toml is not used. The rows are printed with the worst first.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Run, timed
from benchmarks.subject import LOCKED, Subject
from guards.cargo.source import CRATES_IO

# For each fix: its arguments, the most calls a lock, and the largest share of the loop's time.
FIXES = {
    "align": (["align"], 1.5, 0.5),
    "bump": (["bump"], 1.5, 0.5),
    "advisories": (["advisories", "--fix"], 2.5, 1.0),
}
MAX_FETCHES = 8
_OTHER_SOURCE = re.compile(rb'source = "(?!%s")' % re.escape(f"registry+{CRATES_IO.url}").encode())
_HEAD = (
    "Repository | Fix | Locks | Changed | Calls a lock | Fetches | Time | Of the loop | Lowered"
    " | Not accepted | Second run | Left | Findings: before, after, the loop's"
)


class Row(NamedTuple):
    # The largest share of its limit that any figure takes. Above 1, a target is missed.
    badness: float
    cells: list[object]


class Trial:
    def __init__(self, repository: Path, scratch: Path) -> None:
        self.name = repository.name
        config = scratch / "guards.toml"
        self.subject = Subject(repository, None, scratch, 1)
        self.root = self.subject.copy("repository")
        locks = self._git("ls-files", "-z", "*Cargo.lock").split("\0")[:-1]
        left_out = [p for p in locks if _OTHER_SOURCE.search((self.root / p).read_bytes())]
        config.write_text(f"exclude = {json.dumps(left_out)}\n[advisories]\n")
        self.subject.config = ["--config", str(config)]
        folders = self.subject.locked(self.root)
        self.folders = [f for f in folders if self._lock_of(f) not in left_out]
        self._log = scratch / "calls"
        self._counter = scratch / "cargo"
        cargo = shlex.quote(shutil.which("cargo") or "cargo")
        log = shlex.quote(str(self._log))
        self._counter.write_text(f'#!/bin/sh\necho "$1" >> {log}\nexec {cargo} "$@"\n')
        self._counter.chmod(0o755)

    def _lock_of(self, folder: Path) -> str:
        return (folder / "Cargo.lock").relative_to(self.root).as_posix()

    def _git(self, *arguments: str) -> str:
        return timed(["git", *arguments], self.root).stdout

    def _guards(self, *arguments: str) -> Run:
        self._log.write_text("")
        os.environ["CARGO"] = str(self._counter)
        run = timed(self.subject.guards(self.root, *arguments, "--format", "json"))
        del os.environ["CARGO"]
        if run.status not in (0, 1) or "Traceback" in run.stderr:
            sys.exit(f"{self.name}: {run.stderr}")
        return run

    def findings(self) -> dict[str, int]:
        """The crates that drift, and the places that are vulnerable."""
        found = json.loads(self._guards("lock-parity", "advisories").stdout)["findings"]
        drift = sum(f["code"] == "lock-parity/version" for f in found)
        vulnerable = sum(len(f["locations"]) for f in found if f["code"] == "advisories/vulnerable")
        return {"align": drift, "bump": drift, "advisories": vulnerable}

    def loop(self) -> tuple[float, dict[str, int]]:
        seconds = sum(timed(["cargo", "update"], folder).seconds for folder in self.folders)
        left = self.findings()
        self.reset()
        return seconds, left

    def reset(self) -> None:
        self._git("checkout", "-q", ".")

    def row(self, fix: str, loop: tuple[float, dict[str, int]], keep: Path | None) -> Row:
        arguments, most_calls, most_time = FIXES[fix]
        # This one warms the cache.
        self._guards(*arguments, "--preview")
        before = self.findings()[fix]
        run = self._guards(*arguments)
        made = self._log.read_text().split()
        fetches = made.count("generate-lockfile")
        calls, share = (len(made) - fetches) / len(self.folders), run.seconds / loop[0]
        report, diff = json.loads(run.stdout), self._git("diff")
        lowered = sum(len(c["locks"]) for c in report["changes"] if is_lowered(c))
        changed = [self.root / os.path.dirname(path) for path in report["files"]]
        refused = sum(bool(timed([*LOCKED, "--offline"], folder).status) for folder in changed)
        self._guards(*arguments)
        is_at_rest = self._git("diff") == diff
        after = self.findings()[fix]
        self.reset()
        if keep:
            (keep / f"{self.name}-{fix}.txt").write_text(run.stderr)
        badness = max(calls / most_calls, share / most_time, fetches / MAX_FETCHES)
        cells = [
            *(self.name, fix, len(self.folders), len(changed), f"{calls:.2f}", fetches),
            *(f"{run.seconds:.1f} s", f"{share:.2f}", lowered, refused),
            "same" if is_at_rest else "CHANGES",
            *(len(report["left"]), f"{before}, {after}, {loop[1][fix]}"),
        ]
        return Row(badness + 10 * (refused or not is_at_rest), cells)


def is_lowered(change: dict[str, object]) -> bool:
    return change["kind"] == "downgraded" and not change["local"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPOSITORY")
    parser.add_argument("--only", action="append", choices=FIXES)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to save each report")
    options = parser.parse_args()
    rows = []
    for repository in options.repositories:
        with tempfile.TemporaryDirectory() as scratch:
            trial = Trial(repository.resolve(), Path(scratch))
            # The first loop warms the cache.
            loop = min(trial.loop(), trial.loop(), key=lambda result: result[0])
            for fix in options.only or FIXES:
                rows.append(trial.row(fix, loop, options.keep))
                print(*rows[-1].cells, sep=" | ", file=sys.stderr)
    print(f"| {_HEAD} |\n|{'---|' * (_HEAD.count('|') + 1)}")
    for row in sorted(rows, key=lambda row: -row.badness):
        print("|", " | ".join(map(str, row.cells)), "|")


if __name__ == "__main__":
    main()
