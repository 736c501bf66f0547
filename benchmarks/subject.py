"""The repository that is measured, and copies of it to work on."""

import os
import shutil
from pathlib import Path

from benchmarks.measure import GUARDS, timed

LOCKED = ["cargo", "update", "--workspace", "--locked"]


class Subject:
    def __init__(self, root: Path, config: Path | None, scratch: Path, runs: int) -> None:
        self.root, self.scratch, self.runs = root, scratch, runs
        self.config = ["--config", str(config.resolve())] if config else []

    def guards(self, root: Path, *arguments: str) -> list[str]:
        return [*GUARDS, *arguments, "--root", str(root), *self.config]

    def copy(self, name: str) -> Path:
        ignored = shutil.ignore_patterns(".git")
        copy = Path(shutil.copytree(self.root, self.scratch / name, symlinks=True, ignore=ignored))
        timed(["git", "init", "-q"], copy)
        timed(["git", "add", "-Af"], copy)
        return copy

    def workspaces(self, root: Path) -> list[str]:
        manifests = timed(self.guards(root, "workspaces", "-0")).stdout.split("\0")[:-1]
        return [os.path.dirname(manifest) or "." for manifest in manifests]

    def locked(self, root: Path) -> list[Path]:
        return [root / w for w in self.workspaces(root) if (root / w / "Cargo.lock").exists()]
