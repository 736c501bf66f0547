"""Clones and updates a remote repository, in the way that cargo-audit keeps its database."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from guards.errors import CannotRun
from guards.repo import git
from guards.repo.git_store import open_git

_LOCK_SECONDS = 300
# Git never prompts, and a stalled transfer ends. Credential helpers and ssh agents still work.
_UNATTENDED = {
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}


class Head(NamedTuple):
    commit: str
    committed: datetime


class Fetched(NamedTuple):
    # None for a new clone.
    before: Head | None
    after: Head


def head_of(folder: Path) -> Head | None:
    """The last commit of the clone, or None if the folder is no clone. It needs no GitPython.

    The time of `FETCH_HEAD` would not do: git also touches that file when a fetch fails.
    """
    if not (folder / ".git").exists():
        return None
    # With `GIT_DIR` set, git neither searches parent folders nor refuses another user's clone.
    own = {"GIT_DIR": ".git"}
    call = git.Call(folder, "rev-list", "-1", "--timestamp", "HEAD", "--", variables=own)
    status, answer, complaint = call.answer()
    if status:
        raise CannotRun(f"git cannot read the clone in {folder}:\n{complaint}")
    seconds, commit = answer.decode().split()
    return Head(commit, datetime.fromtimestamp(int(seconds), UTC))


def lost_files(folder: Path) -> list[str]:
    """The clone's tracked files that are missing from the disk."""
    if not (folder / ".git").exists():
        return []
    call = git.Call(folder, "ls-files", "--deleted", "-z", variables={"GIT_DIR": ".git"})
    return os.fsdecode(call.answer().output).split("\0")[:-1]


def origin_of(folder: Path) -> str:
    """The URL of the clone's `origin`, or "" if it has none or is not a clone."""
    if not (folder / ".git").exists():
        return ""
    call = git.Call(folder, "config", "--local", "remote.origin.url", variables={"GIT_DIR": ".git"})
    return os.fsdecode(call.answer().output).strip()


def clone_or_update(url: str, folder: Path) -> Fetched:
    """Brings the folder to the default branch of `url`. It only ever fast-forwards."""
    from filelock import FileLock, Timeout

    url = os.path.abspath(url) if os.path.exists(url) else url
    # This is the lock file that cargo-audit uses. Its name really has two dots.
    lock = folder.absolute().with_name(f"{folder.absolute().stem}..lock")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(lock, timeout=_LOCK_SECONDS):
            if before := head_of(folder):
                _GitClone(folder).update(url)
            else:
                _create(url, folder)
            after = head_of(folder)
    except Timeout:
        raise CannotRun(f"another program has held {lock} for {_LOCK_SECONDS} s") from None
    assert after is not None
    return Fetched(before, after)


def _create(url: str, folder: Path) -> None:
    from tempfile import TemporaryDirectory

    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise CannotRun(f"{folder} is no git clone, and is left as it is; move it away first")
    # Clone into a sibling folder and rename it, so that a partial clone never looks complete.
    with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        new = Path(scratch, "clone")
        new.mkdir()
        clone = _GitClone(new)
        clone.run(f"cannot create {folder}", "init", "--quiet")
        clone.run(f"cannot create {folder}", "remote", "add", "--", "origin", url)
        clone.update(url)
        if folder.exists():
            folder.rmdir()
        new.rename(folder)


class _GitClone:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        git_dir = folder / ".git"
        # This file exists during an update, and lists the files that the update changes.
        self._journal = git_dir / "guards-update"
        self._git = open_git(folder, work_tree=folder, git_dir=git_dir, common_dir=git_dir)
        self._git.update_environment(**_UNATTENDED)

    def update(self, url: str) -> None:
        self._repair()
        self.run("cannot fetch", "fetch", "--quiet", "--no-tags", "--", url, "HEAD")
        failure = f"cannot update {self._folder}"
        is_behind = not self._attempt("merge_base", "--is-ancestor", "HEAD", "FETCH_HEAD")[0]
        # The tree is clean, so `_repair` may safely delete whatever a failed merge leaves behind.
        if is_behind and not self.run(failure, "status", "-z"):
            flags = "--name-only", "--no-renames", "-z"
            changing = self.run(failure, "diff", *flags, "HEAD", "FETCH_HEAD")
            self._journal.write_bytes(os.fsencode(changing))
        self.run(
            f"{self._folder} is left as it is: it has changes of its own or another history, or "
            "cannot be written; move it away to get a new clone",
            *("merge", "--quiet", "--ff-only", "--no-autostash", "FETCH_HEAD"),
        )
        self._journal.unlink(missing_ok=True)

    def _repair(self) -> None:
        """Takes back an update that failed halfway, and restores the files that are gone."""
        if self._journal.exists():
            for path in (".git/index.lock", *os.fsdecode(self._journal.read_bytes()).split("\0")):
                if path:
                    (self._folder / path).unlink(missing_ok=True)
        if lost_files(self._folder):
            # Without `--force` it overwrites nothing, and fails for each file that it skips.
            self._attempt("checkout_index", "--all", "--quiet", "--index")
        self._journal.unlink(missing_ok=True)

    def _attempt(self, command: str, *arguments: str) -> tuple[int, str, str]:
        options = {"with_extended_output": True, "with_exceptions": False}
        status, answer, complaint = getattr(self._git, command)(*arguments, **options)
        return status, answer, complaint

    def run(self, failure: str, command: str, *arguments: str) -> str:
        status, answer, complaint = self._attempt(command, *arguments)
        if status:
            raise CannotRun(f"{failure}:\n{complaint.strip() or f'git ended with {status}'}")
        return answer
