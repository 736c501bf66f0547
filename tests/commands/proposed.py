"""What `guards init` proposes, worked out in this process."""

import tomli

from guards.checks.registry import CONFIG_SHAPE
from guards.checks.run import build_model, choose_guards, run_guards
from guards.commands.init import propose_config
from guards.config.config import Config
from guards.repo.worktree import WorkingTree


def init(repo):
    """The config that is written, and the codes of the first run, none of them `config/*`."""
    repo.write("guards.toml", propose_config(WorkingTree(repo.root)))
    codes = sorted({finding.code for finding in check(repo)})
    assert not [code for code in codes if code.startswith("config/")]
    return tomli.loads(repo.read("guards.toml")), codes


def check(repo):
    config = Config(CONFIG_SHAPE, data=repo.read("guards.toml").encode())
    model = build_model(WorkingTree(repo.root), config)
    return run_guards(model, config, choose_guards(config)).findings


def allowed(config):
    return {
        entry.get("subject", entry["code"]): entry["paths"] for entry in config.get("allow", ())
    }
