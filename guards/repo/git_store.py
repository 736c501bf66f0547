"""A repository's objects and index, read by git's plumbing through GitPython.

None of these commands looks at a working file, so no filter, diff driver or hook can start.
"""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from guards.errors import CannotRun, Unreadable
from guards.repo import git
from guards.repo.tree import refuse_if_too_large

LINK_MODE = "120000"
_QUARANTINE_VARIABLES = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES")


class Entry(NamedTuple):
    mode: str
    # None for a path with an unresolved conflict.
    object_id: str | None


class LostObject(Unreadable):
    """Git lists the file but lacks its bytes."""


class GitStore:
    def __init__(self, root: Path) -> None:
        program = git.find_program("git")
        if program is None:
            raise CannotRun("--staged, --rev and --since need git, which is not on PATH")
        self.root = root
        self._command = [program, *git.READ_ONLY_OPTIONS]
        self._variables = git.environment_outside_hooks() | git.READ_ONLY_VARIABLES
        self._reader: Any = None
        # GitPython runs git as it is imported, and would take one from the current folder.
        with _environment(self._variables | {"GIT_PYTHON_GIT_EXECUTABLE": program}):
            try:
                from git.cmd import Git
            except ImportError as error:
                raise CannotRun(f"cannot load GitPython: {error}") from None
        self._git: Any = Git(root)

        questions = ("--is-inside-work-tree", "--is-shallow-repository", "--absolute-git-dir")
        answers = self._require("find a repository", "rev-parse", *questions).split("\n", 2)
        self.has_work_tree, self.is_shallow = (answer == "true" for answer in answers[:2])
        self._git_dir = Path(answers[2]).resolve()
        self._variables |= self._quarantine()

    def ask(self, *arguments: str) -> str | None:
        """Git's answer, or None if it fails."""
        status, answer, _ = self._execute(arguments, with_extended_output=True)
        return None if status else os.fsdecode(answer)

    def revision_entries(self, commit: str) -> dict[str, Entry]:
        listing = self._require(f"list the files of {commit[:10]}", "ls-tree", "-rz", commit)
        entries = {}
        for row in listing.split("\0")[:-1]:
            facts, _, path = row.partition("\t")
            mode, _, object_id = facts.split()
            entries[path] = Entry(mode, object_id)
        return entries

    def index_entries(self) -> dict[str, Entry]:
        """What a commit would hold. `ls-files` would list what is only meant to be added too."""
        if not self.has_work_tree:
            raise CannotRun(f"{self.root} has no working tree, so nothing is staged; use --rev")
        self._variables |= self._hook_index()
        nothing = self._require("read the index", "hash-object", "-t", "tree", "--stdin")
        fields = self._require(
            "read the index",
            *("diff-index", "--cached", "--ita-invisible-in-index", "--ignore-submodules=none"),
            *("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", nothing, "--"),
        ).split("\0")[:-1]
        entries = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, object_id, status = facts.split()
            entries[path] = Entry(mode, None if status == "U" else object_id)
        return entries

    def blob(self, path: str, object_id: str) -> bytes:
        if self._reader is None:
            batch = ("cat-file", "--batch")
            self._reader = self._execute(batch, as_process=True, istream=subprocess.PIPE)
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
        if self._reader is not None:
            process = self._reader.proc
            for pipe in (process.stdin, process.stdout, process.stderr):
                with suppress(OSError):
                    pipe.close()
            process.wait()
            self._reader = None

    def _require(self, purpose: str, *arguments: str) -> str:
        status, answer, complaint = self._execute(arguments, with_extended_output=True)
        if status:
            raise CannotRun(f"git cannot {purpose} in {self.root}:\n{complaint.strip()}")
        return os.fsdecode(answer)

    def _execute(self, arguments: tuple[str, ...], **options: Any) -> Any:
        with _environment(self._variables):
            command = [*self._command, *arguments]
            return self._git.execute(
                command, with_exceptions=False, stdout_as_string=False, **options
            )

    def _hook_index(self) -> dict[str, str]:
        """`git commit -a` and `git commit PATH` give their hooks an index of their own."""
        named = os.environ.get("GIT_INDEX_FILE")
        if not named or named == ".git/index":
            return {}
        index = ((git.enclosing_repository(self.root) or self.root) / named).resolve()
        if index.parent != self._git_dir:
            if (index.parent / "HEAD").exists():
                # The hook is another repository's, such as this submodule's parent.
                return {}
            if not index.is_file():
                raise CannotRun(f"GIT_INDEX_FILE names {index}, which is no file")
        return {"GIT_INDEX_FILE": str(index)}

    def _quarantine(self) -> dict[str, str]:
        """A pre-receive hook finds the pushed objects in a folder apart."""
        folder = os.environ.get(_QUARANTINE_VARIABLES[0])
        if not folder or not Path(folder).resolve().is_relative_to(self._git_dir):
            return {}
        return {name: os.environ[name] for name in _QUARANTINE_VARIABLES if name in os.environ}


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """GitPython can add to this process's environment, but cannot leave a variable out."""
    before = dict(os.environ)
    _set_environment(variables)
    try:
        yield
    finally:
        _set_environment(before)


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update({k: v for k, v in variables.items() if os.environ.get(k) != v})
