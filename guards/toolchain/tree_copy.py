"""A copy of the working tree to build in, which takes on the staged changes of each try."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from guards.cargo.config_files import cargo_home
from guards.errors import CannotRun
from guards.repo import git
from guards.repo.disk import joined
from guards.repo.tree import Tree

# Through a link to one of these, a build could write outside the copy.
_NEVER_LINKED = (".git", "Cargo.lock")


class TreeCopy:
    """It holds what git tracks or would add, and the submodules. It lacks what git ignores."""

    def __init__(self, disk: Tree, scratch: Path) -> None:
        self._disk = disk
        self.root = _mirror_of(disk.root, scratch)
        self._laid: dict[str, bytes] = {}
        self.root.mkdir()
        if top := git.enclosing_repository(disk.root):
            depth = len(disk.root.relative_to(top).parts)
            _clone(top, scratch, [self.root, *self.root.parents][depth])
        for path in disk.files:
            self._copy(path)
        for folder in disk.submodules:
            if (source := joined(disk.root, folder)).is_dir():
                skipped = shutil.ignore_patterns(".git")
                shutil.copytree(
                    source, joined(self.root, folder), True, skipped, dirs_exist_ok=True
                )

    def _copy(self, path: str) -> None:
        source, target = joined(self._disk.root, path), joined(self.root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            link = source.readlink()
            if link.is_relative_to(self._disk.root):
                link = self.root / link.relative_to(self._disk.root)
            target.symlink_to(link, source.is_dir())
        elif source.is_file():
            shutil.copy2(source, target)

    def lay(self, files: Mapping[str, bytes]) -> None:
        """Makes these the only files that differ from the working tree's."""
        for path in self._laid.keys() - files.keys():
            joined(self.root, path).unlink(missing_ok=True)
            self._copy(path)
            with suppress(FileNotFoundError):
                # Cargo rebuilds only what is newer than its last build.
                os.utime(joined(self.root, path))
        for path, data in files.items():
            target = joined(self.root, path)
            if target.is_symlink():
                target.unlink()
            if not target.exists() or target.read_bytes() != data:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
        self._laid = dict(files)


def _clone(top: Path, scratch: Path, place: Path) -> None:
    """Builds ask git for the commit and the files. The clone borrows the objects, and the index."""
    git_dir = Path(os.fsdecode(git.Call(top, "rev-parse", "--absolute-git-dir").answer().output))
    clone = "clone", "--quiet", "--shared", "--no-checkout", str(git_dir), "clone"
    cloned = git.Call(scratch, *clone, variables={"GIT_ALLOW_PROTOCOL": "file"}).answer()
    if cloned.status:
        raise CannotRun(f"git cannot copy the repository for the build:\n{cloned.complaint}")
    (scratch / "clone" / ".git").rename(place / ".git")
    for index in (*git_dir.glob("index"), *git_dir.glob("sharedindex.*")):
        shutil.copy(index, place / ".git")


def _mirror_of(root: Path, scratch: Path) -> Path:
    """A place below `scratch` with links to the root's neighbours, at every level.

    So a path dependency on `../sibling`, and a config or toolchain file above the root, still work.
    """
    real, mirror = Path(root.anchor), scratch / "tree"
    for part in root.parts[1:]:
        mirror.mkdir()
        # Windows may refuse a link. A workspace that needs one is then named as not verified.
        with suppress(OSError):
            for entry in real.iterdir():
                if entry.name not in (part, *_NEVER_LINKED) and not _is_read_anyway(entry, scratch):
                    (mirror / entry.name).symlink_to(entry)
        real, mirror = real / part, mirror / part
    return mirror


def _is_read_anyway(entry: Path, scratch: Path) -> bool:
    """Cargo would find such a config twice, and pass its flags twice."""
    return entry.name == ".cargo" and (
        scratch.is_relative_to(entry.parent) or entry == cargo_home()
    )
