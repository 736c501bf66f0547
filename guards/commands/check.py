"""`guards check`: checks the working tree, the index or a commit, or only what is new there."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from guards.checks.run import build_model, choose_guards, run_guards
from guards.commands.project import load_config
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Baseline, Report
from guards.repo.git import folder_in_repository
from guards.repo.tree import Tree
from guards.repo.worktree import WorkingTree


class Revisions(NamedTuple):
    staged: bool = False
    rev: str | None = None
    since: str | None = None


def check(tree: Tree, config: Config, names: Sequence[str]) -> Report:
    guards = choose_guards(config, names)
    # Import the checks first, since building the model waits for git to list the files.
    for guard in guards:
        guard.load_check()
    return run_guards(build_model(tree, config), config, guards)


def check_in_git(
    root: Path, config_file: Path | None, names: Sequence[str], revisions: Revisions
) -> tuple[Report, Baseline | None, Tree]:
    """Checks with `--staged`, `--rev` or `--since`. Also returns the tree that was checked."""
    # These load GitPython, which a plain check does without.
    from guards.checks.since import only_new
    from guards.repo.git_store import GitStore
    from guards.repo.history import find_commit, merge_base
    from guards.repo.stored_tree import IndexTree, RevisionTree

    staged, rev, since = revisions
    store = GitStore(root)
    commit = None if rev is None else find_commit(store, rev)
    base_commit = None if since is None else merge_base(store, since, commit)
    with ExitStack() as stack:
        tree: Tree
        if staged or commit:
            stored = RevisionTree(store, commit) if commit else IndexTree(store)
            tree = stack.enter_context(closing(stored))
            if not tree.files and store.has_work_tree and folder_in_repository(root):
                raise CannotRun(f"{f'`{rev}`' if rev else 'the index'} has no file in {root}")
        elif store.has_work_tree:
            tree = WorkingTree(root)
        else:
            raise CannotRun(f"{root} has no working tree; name a commit with --rev")

        takes_config_from_disk = store.has_work_tree and (commit or (staged and config_file))
        config_tree = WorkingTree(root) if takes_config_from_disk else tree
        config = load_config(config_tree, config_file, names)
        report = check(tree, config, names)
        if since is None:
            return report, None, tree
        if not report.findings:
            # With no findings the base need not be read, which a partial clone may lack.
            return report, Baseline(since, base_commit, 0), tree
        base = stack.enter_context(closing(RevisionTree(store, base_commit)))
        new = only_new(report, tree, base, config, config_tree, choose_guards(config, names))
        known = 0 if base.lost else _places(report) - _places(new)
        return new, Baseline(since, base_commit, known), tree


def _places(report: Report) -> int:
    return sum(len(finding.locations) for finding in report.findings)
