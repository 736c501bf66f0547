"""One guard's report under the repository's own config, without starting the command."""

from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model, run_guards
from guards.config.config import Config
from guards.repo.worktree import WorkingTree


def report(repo, guard):
    tree = WorkingTree(repo.root)
    config = Config(CONFIG_SHAPE, data=tree.read("guards.toml") or b"")
    return run_guards(build_model(tree, config), config, [GUARDS[guard]])


def summary(repo, guard):
    """Each finding as (code, subject, [path, ...])."""
    found = report(repo, guard).findings
    return [(f.code, f.subject, [at.path for at in f.locations]) for f in found]


def undecided(repo, guard):
    """Each undecided thing as (path, reason)."""
    result = report(repo, guard)
    assert result.counts[guard].get("undecided", 0) == len(result.undecided[guard])
    return [(each.path, each.reason) for each in result.undecided[guard]]
