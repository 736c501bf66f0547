"""The product's own objects, for tests that look inside or ask very many questions."""

from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model, run_guards
from guards.config.config import Config
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.worktree import WorkingTree


def model_of(repo):
    return build_model(WorkingTree(repo.root), Config(CONFIG_SHAPE))


def findings(repo, guard):
    return run_guards(model_of(repo), Config(CONFIG_SHAPE), [GUARDS[guard]]).findings


def toml_file(text, path="Cargo.toml"):
    return TomlFile(TextFile(path, text.encode()))
