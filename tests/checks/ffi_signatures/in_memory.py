"""Runs `ffi-signatures` in this process, on files that are only in memory."""

from pathlib import Path

from guards.checks.registry import CONFIG_SHAPE
from guards.checks.run import build_model, choose_guards, run_guards
from guards.config.config import Config
from guards.repo.tree import Tree


class MemoryTree(Tree):
    def __init__(self, contents):
        self.root = Path("/repository")
        self.files = sorted(contents)
        self._contents = contents

    def read(self, path):
        content = self._contents.get(path)
        return content.encode() if isinstance(content, str) else content

    def is_link(self, path):
        return False

    def subfolders(self, folder):
        return ()


def report(contents):
    config = Config(CONFIG_SHAPE, data=b"[[ffi-signatures]]")
    model = build_model(MemoryTree(contents), config)
    return run_guards(model, config, choose_guards(config, ["ffi-signatures"]))


def verdict(contents):
    """The codes that are found, else `undecided` or `ok`."""
    result = report(contents)
    codes = " ".join(finding.code.partition("/")[2] for finding in result.findings)
    return codes or ("undecided" if result.counts["ffi-signatures"]["undecided"] else "ok")


def block(declarations):
    return f'extern "C" {{ {declarations} }}\n'
