"""A repository's objects and index, read by git's plumbing through GitPython.

None of these commands looks at a working file, so no filter, diff driver or hook can start.
"""

import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from guards.errors import CannotRun, LostObject, Unreadable
from guards.repo import git, paths
from guards.repo.tree import refuse_if_too_large

if TYPE_CHECKING:
    from git import Git


_QUARANTINE_VARIABLES = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES")


class TreeEntry(NamedTuple):
    mode: str
    # None for a path with an unresolved conflict.
    object_id: str | None


class GitStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        facts = self._rev_parse("--is-inside-work-tree", "--is-shallow-repository", "--show-cdup")
        inside, shallow, way_up, *_ = [*facts.split("\n"), ""]
        self.has_work_tree, self.is_shallow = inside == "true", shallow == "true"
        self._top = (root / way_up).resolve()
        self._git_dir = Path(self._rev_parse("--absolute-git-dir")).resolve()
        common_dir = (root / self._rev_parse("--git-common-dir")).resolve()
        self._git = open_git(
            root, work_tree=self._top, git_dir=self._git_dir, common_dir=common_dir
        )
        self._git.update_environment(**git.READ_ONLY_VARIABLES, **self._quarantine_variables())
        self._reader: Any = None

    def ask(self, command: str, *arguments: str) -> str | None:
        """Git's output, or None if it exits with status 1, which means "no" or "not found"."""
        status, answer, complaint = self._run(command, *arguments)
        if status not in (0, 1):
            raise CannotRun(f"git {command} failed in {self.root}:\n{complaint.strip()}")
        return None if status else answer

    def revision_entries(self, commit: str) -> dict[str, TreeEntry]:
        try:
            listing = self._require(f"list the files of {commit[:10]}", "ls-tree", "-rz", commit)
        except CannotRun as error:
            is_partial = self.ask("config", "--get-regexp", r"^remote\..*\.promisor$")
            if is_partial:
                raise CannotRun(f"{error}\n  help: {LostObject.help}") from None
            raise
        entries = {}
        for row in listing.split("\0")[:-1]:
            facts, _, path = row.partition("\t")
            mode, _, object_id = facts.split()
            entries[path] = TreeEntry(mode, object_id)
        return entries

    def index_entries(self) -> dict[str, TreeEntry]:
        """What a commit would hold. Unlike `ls-files`, it omits `git add --intent-to-add` files."""
        if not self.has_work_tree:
            raise CannotRun(f"{self.root} has no working tree, so nothing is staged; use --rev")
        self._git.update_environment(**self._hook_index_variables())
        empty_tree = self._require("read the index", "hash-object", "-t", "tree", "--stdin")
        fields = self._require(
            "read the index",
            *("diff-index", "--cached", "--ita-invisible-in-index", "--ignore-submodules=none"),
            *("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", empty_tree, "--"),
        ).split("\0")[:-1]
        entries = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, object_id, status = facts.split()
            entries[path] = TreeEntry(mode, None if status == "U" else object_id)
        return entries

    def unmerged_entries(self) -> dict[str, dict[int, str]]:
        """For each file with a conflict, the object of each stage that it has."""
        stages: dict[str, dict[int, str]] = {}
        for row in self._require("read the index", "ls-files", "--unmerged", "-z").split("\0")[:-1]:
            facts, _, path = row.partition("\t")
            mode, object_id, stage = facts.split()
            if mode != git.SUBMODULE_MODE:
                stages.setdefault(path, {})[int(stage)] = object_id
        return stages

    def blob(self, path: str, object_id: str) -> bytes:
        if self._reader is None:
            self._reader = self._git.cat_file(batch=True, as_process=True, istream=subprocess.PIPE)
        process = self._reader.proc
        try:
            with suppress(OSError):
                process.stdin.write(f"{object_id}\n".encode())
                process.stdin.flush()
            header = process.stdout.readline().split()
            if header[1:2] == [b"blob"]:
                size = int(header[2])
                refuse_if_too_large(path, size)
                data: bytes = process.stdout.read(size + 1)
                if len(data) > size:
                    return data[:size]
            cause = f"git lacks its object {object_id[:10]}, as in a partial or damaged clone"
            raise LostObject(path, cause)
        except Unreadable:
            # Git may have died, or be in the middle of an answer. The next read starts afresh.
            self.close()
            raise

    def close(self) -> None:
        # GitPython ends the process when its handle is let go.
        self._reader = None

    def _rev_parse(self, *questions: str) -> str:
        status, answer, complaint = git.Call(self.root, "rev-parse", *questions).answer()
        if status:
            raise CannotRun(f"git cannot find a repository in {self.root}:\n{complaint}")
        return os.fsdecode(answer)

    def _require(self, purpose: str, command: str, *arguments: str) -> str:
        status, answer, complaint = self._run(command, *arguments)
        if status:
            raise CannotRun(f"git cannot {purpose} in {self.root}:\n{complaint.strip()}")
        return answer

    def _run(self, command: str, *arguments: str) -> tuple[int, str, str]:
        status, answer, complaint = getattr(self._git, command)(
            *arguments, with_extended_output=True, with_exceptions=False, stdout_as_string=False
        )
        return status, paths.decode(answer), complaint

    def _hook_index_variables(self) -> dict[str, str]:
        """`git commit -a` and `git commit PATH` give their hooks an index of their own."""
        named = os.environ.get("GIT_INDEX_FILE")
        if not named or named == ".git/index":
            return {}
        index = (self._top / named).resolve()
        if index.parent != self._git_dir:
            if (index.parent / "HEAD").exists():
                # The hook is another repository's, such as this submodule's parent.
                return {}
            if not index.is_file():
                raise CannotRun(f"GIT_INDEX_FILE names {index}, which is no file")
        return {"GIT_INDEX_FILE": str(index)}

    def _quarantine_variables(self) -> dict[str, str]:
        """Keeps the variables by which a pre-receive hook finds the objects being pushed."""
        folder = os.environ.get(_QUARANTINE_VARIABLES[0])
        if not folder or not Path(folder).resolve().is_relative_to(self._git_dir):
            return {}
        return {name: os.environ[name] for name in _QUARANTINE_VARIABLES if name in os.environ}


def open_git(folder: Path, *, work_tree: Path, git_dir: Path, common_dir: Path) -> "Git":
    """A GitPython handle that runs in `folder`. `common_dir` is the main worktree's `git_dir`."""
    commands = _import_gitpython()(folder)
    commands.set_persistent_git_options(c=list(git.SETTINGS))
    commands.update_environment(GIT_DIR=str(git_dir), GIT_WORK_TREE=str(work_tree))
    # GitPython cannot unset a variable, so override each one that a hook has set.
    right = {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": "",
        "GIT_COMMON_DIR": str(common_dir),
        "GIT_INDEX_FILE": str(git_dir / "index"),
        "GIT_OBJECT_DIRECTORY": str(common_dir / "objects"),
    }
    commands.update_environment(**{name: right[name] for name in right if name in os.environ})
    return commands


@cache
def _import_gitpython() -> "type[Git]":
    program = git.program()
    # GitPython looks for git, and runs it, on import.
    with git.away_from_the_tree():
        try:
            from git import Git
        except ImportError as error:
            raise CannotRun(f"cannot load GitPython: {error}") from None
    Git.refresh(program)
    return Git
