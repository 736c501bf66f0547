"""`--staged`, `--rev` and `--since`: a check of what git keeps."""

from contextlib import ExitStack, closing
from pathlib import Path

from guards.checks.run import build_model, choose_guards, run_guards
from guards.checks.since import only_new
from guards.cli import output
from guards.commands.project import load_config
from guards.config import CONFIG_NAME
from guards.errors import CannotRun
from guards.finding import Report
from guards.repo.git import folder_in_repository
from guards.repo.git_store import GitStore
from guards.repo.history import find_commit, merge_base
from guards.repo.stored_tree import IndexTree, RevisionTree
from guards.repo.tree import Tree
from guards.repo.worktree import WorkingTree
from guards.report.baseline import Baseline


def check_in_git(
    root: Path,
    config_file: Path | None,
    names: tuple[str, ...],
    *,
    staged: bool,
    rev: str | None,
    since: str | None,
) -> tuple[Report, Baseline | None]:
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
        is_left_out = staged and not config_file and CONFIG_NAME not in tree.files
        if is_left_out and (root / CONFIG_NAME).exists():
            output.warn(f"warning: {CONFIG_NAME} is not staged, so --staged does not use it")

        guards = choose_guards(config, names)
        report = run_guards(build_model(tree, config), config, guards)
        if since is None:
            return report, None
        if not report.findings:
            # Nothing is new, whatever the base held, and a partial clone may not have it.
            return report, Baseline(since, base_commit, 0)
        base = stack.enter_context(closing(RevisionTree(store, base_commit)))
        new = only_new(report, tree, base, config, config_tree, guards)
        known = 0 if base.lost else _places(report) - _places(new)
        return new, Baseline(since, base_commit, known)


def _places(report: Report) -> int:
    return sum(len(finding.locations) for finding in report.findings)
