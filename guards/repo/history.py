"""Resolves revisions and merge bases, and reads the sides of a merge conflict."""

import re
from shlex import quote
from typing import NamedTuple

from guards.errors import CannotRun
from guards.repo import git, paths
from guards.repo.git_store import GitStore
from guards.repo.tree import Tree

_ON_GITHUB = "in GitHub Actions, give actions/checkout `fetch-depth: 0`"


class Conflict(NamedTuple):
    """A file as git stores it on each side. None where that side lacks it.

    In a rebase, `ours` is the branch that is built on, and `theirs` the commit being replayed.
    """

    base: bytes | None
    ours: bytes | None
    theirs: bytes | None


class Conflicts:
    """The files that a merge, rebase, cherry-pick, revert or stash has left unresolved."""

    def __init__(self, store: GitStore) -> None:
        self._store = store
        self._stages = store.unmerged_entries()
        self.paths = sorted(self._stages)

    def sides(self, path: str) -> Conflict | None:
        """None if the index has no conflict there. Raises `Unreadable`."""
        if path not in self._stages:
            return None
        objects = map(self._stages[path].get, (1, 2, 3))
        return Conflict(*(self._store.blob(path, name) if name else None for name in objects))


def find_commit(store: GitStore, revision: str) -> str:
    if commit := _resolve_commit(store, revision):
        return commit
    problem = f"`{revision}` is no commit of this repository"
    if _resolve_commit(store, f"origin/{revision}"):
        raise CannotRun(f"{problem}; did you mean `origin/{revision}`?")
    if store.is_shallow:
        raise CannotRun(f"{problem}, which is a shallow clone\n{_fetch_advice(store, revision)}")
    raise CannotRun(problem)


def merge_base(store: GitStore, revision: str, tip: str | None) -> str | None:
    """The merge base of `revision` and `tip`, which defaults to the working tree's parents.

    It is None for `HEAD` before the first commit, when everything is new.
    """
    # During a merge, the working tree descends from both sides.
    heads = [tip] if tip else [_resolve_commit(store, "HEAD"), _resolve_commit(store, "MERGE_HEAD")]
    if not heads[0] and revision == "HEAD":
        return None
    if base := store.ask("merge-base", find_commit(store, revision), *filter(None, heads)):
        return base
    if store.is_shallow:
        problem = f"this shallow clone does not reach back to the merge base with `{revision}`"
        raise CannotRun(f"{problem}\n{_fetch_advice(store, revision)}")
    raise CannotRun(f"`{revision}` shares no history with {tip[:10] if tip else 'HEAD'}")


def changed_files(tree: Tree, revision: str) -> list[str]:
    """The files changed since the merge base, committed or not. A rename gives both names."""
    base = merge_base(GitStore(tree.root), revision, None)
    if base is None:
        return tree.files
    compare = "--name-only", "--no-renames", "--relative", "--ignore-submodules=untracked"
    calls = (
        git.Call(tree.root, "diff", *compare, "-z", base, "--"),
        git.Call(tree.root, "ls-files", "-z", "--others", "--exclude-standard"),
    )
    answers = [call.answer() for call in calls]
    for answer in answers:
        if answer.status:
            raise CannotRun(f"git cannot tell what changed since `{revision}`:\n{answer.complaint}")
    return paths.decode(b"".join(answer.output for answer in answers)).split("\0")[:-1]


def _resolve_commit(store: GitStore, revision: str) -> str | None:
    verify = ("rev-parse", "--quiet", "--verify", "--end-of-options")
    # Resolve in two steps, since `:/text` would read `^{commit}` as part of its text.
    named = store.ask(*verify, revision)
    return store.ask(*verify, f"{named}^{{commit}}") if named and named.isalnum() else None


def _fetch_advice(store: GitStore, revision: str) -> str:
    remotes = (store.ask("remote") or "origin").split("\n")
    name = re.split(r"[~^]|@\{", revision)[0].removeprefix("refs/remotes/")
    remote, _, branch = name.partition("/")
    if remote in remotes and branch:
        wanted = [remote, f"+{branch}:refs/remotes/{name}"]
    elif not name or _resolve_commit(store, name):
        wanted = []
    else:
        is_commit_id = re.fullmatch("[0-9a-f]{7,}", name)
        remote = "origin" if "origin" in remotes else remotes[0]
        wanted = [remote, name if is_commit_id else f"{name}:{name}"]
    command = " ".join(["git fetch --unshallow", *map(quote, wanted)])
    return f"  help: run `{command}`; {_ON_GITHUB}"
