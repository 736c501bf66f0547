"""A first `guards.toml`, worked out from what the repository holds."""

import re
from collections.abc import Iterator
from functools import cached_property
from textwrap import wrap
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from guards.cargo.model import Model
from guards.cargo.workspace import LOCK, MANIFEST
from guards.checks.proposal import Proposal, pattern_for
from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding
from guards.policy.folders import is_fixture
from guards.repo import paths
from guards.repo.text import TextFile
from guards.repo.tree import Tree

_WIDTH = 100
_HEADER = """\
# Written by `guards init` from what the repository held. Change it freely.
# `guards explain GUARD` lists a guard's keys.
"""
_PLACEHOLDER = re.compile(r"\{\{|\{%|<%|\$\{\w|@[A-Z_]{2,40}@")
_MAX_LISTED = 6


def propose_config(tree: Tree) -> bytes:
    """Returns the text of the config. An entry that causes a `config/*` finding is left out."""
    trial = _RepositoryTrial(tree, list(_propose_exclusions(_RepositoryTrial(tree, []).model)))
    for guard in GUARDS.values():
        if guard.propose is None:
            continue
        for proposal in guard.propose(trial):
            if not proposal.is_active or trial.is_sound(proposal):
                trial.kept.append(proposal)
    text = "\n".join([_HEADER, *map(_commented, trial.kept)])
    return text.encode(errors="replace")


class _RepositoryTrial:
    """Tries a proposal on the repository, together with those that were kept so far."""

    def __init__(self, tree: Tree, kept: list[Proposal]) -> None:
        self.kept = kept
        self.model = build_model(tree, self.config())
        self._findings: dict[tuple[str, str], list[Finding]] = {}

    def config(self, proposal: Proposal | None = None) -> Config:
        others = [p for p in self.kept if p.is_active and not (proposal and p.key == proposal.key)]
        text = "".join(as_toml(each) for each in (*others, proposal) if each)
        return Config(CONFIG_SHAPE, data=text.encode(errors="replace"))

    def findings(self, proposal: Proposal) -> list[Finding]:
        key = proposal.key, as_toml(proposal)
        if key not in self._findings:
            outcome = GUARDS[proposal.key].check(self.model, self.config(proposal))
            self._findings[key] = outcome.findings
        return self._findings[key]

    @cached_property
    def stale_locks(self) -> set[str]:
        findings = self.findings(Proposal("lock-health", "", None))
        return {at.path for f in findings if f.code == "lock-health/stale" for at in f.locations}

    def is_sound(self, proposal: Proposal) -> bool:
        try:
            return not any(finding.guard == "config" for finding in self.findings(proposal))
        except CannotRun:
            return False


def as_toml(proposal: Proposal) -> str:
    document = tomlkit.document()
    if isinstance(proposal.value, dict):
        document[proposal.key] = _table(proposal, proposal.value)
    elif proposal.value and isinstance(proposal.value[0], dict):
        document[proposal.key] = tables = tomlkit.aot()
        tables.extend(_table(proposal, each) for each in proposal.value)
    elif proposal.value:
        document[proposal.key] = _item(proposal.key, proposal.value)
    return tomlkit.dumps(document)


def _commented(proposal: Proposal) -> str:
    body = [line for line in as_toml(proposal).split("\n") if line]
    lines = [f"# {line}" for line in wrap(proposal.comment, _WIDTH - 2, break_on_hyphens=False)]
    lines += body if proposal.is_active else [f"# {line}" for line in body]
    if proposal.allows and proposal.is_active:
        if body:
            lines.append("")
        lines.append(as_toml(Proposal("allow", "", list(proposal.allows))).strip())
    return "\n".join(lines) + "\n"


def _table(proposal: Proposal, values: dict[str, Any]) -> Table:
    table = tomlkit.table(is_super_table=False)
    for key, value in values.items():
        if key in proposal.remarks:
            table.add(tomlkit.comment(proposal.remarks[key]))
        is_nested = isinstance(value, dict) and {*map(type, value.values())} == {dict}
        table[key] = _table(proposal, value) if is_nested else _item(key, value)
    return table


def _item(key: str, value: Any, is_inline: bool = False) -> Item:
    if isinstance(value, dict):
        pairs = (f"{k} = {_item(k, v, is_inline=True).as_string()}" for k, v in value.items())
        return tomlkit.value(f"{{ {', '.join(pairs)} }}")
    needs_escapes = (
        key in ("pattern", "key", "require") and isinstance(value, str) and {*value} & {*'"\\'}
    )
    if needs_escapes and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)
    if key == "header" and "\n" in value:
        return tomlkit.string(f"\n{value}\n", multiline=True)
    if not isinstance(value, list):
        item: Item = tomlkit.item(value)
        return item
    array = tomlkit.array()
    items = [_item(key, each, is_inline=True) for each in value]
    is_long = len(f"{key} = {tomlkit.item(items).as_string()}") > _WIDTH
    if is_inline or not (is_long or any(isinstance(each, dict) for each in value)):
        array.extend(items)
        return array
    for each in items:
        array.add_line(each, indent="  ")
    array.add_line(indent="")
    return array


def _propose_exclusions(model: Model) -> Iterator[Proposal]:
    readable = {crate.folder for crate in model.crates} | {w.folder for w in model.live_locks}
    members = {
        folder
        for workspace in model.workspaces
        if not is_fixture(workspace.folder)
        for folder in model.listed_folders(workspace.manifest)
        if not workspace.manifest.excludes(folder)
    }
    files = model.files
    faulty = [
        path for path in (*files.named(MANIFEST), *files.named(LOCK)) if path in model.read_errors
    ]
    expected = {
        p for p in faulty if paths.parent(p) not in members and _is_broken_on_purpose(model, p)
    }
    if not expected:
        return
    folders = set(map(paths.parent, expected))
    to_correct = {paths.parent(path) for path in faulty if path not in expected}
    real = {folder for folder in readable if not is_fixture(folder)} - folders
    # A folder is excluded whole only if nothing that should be checked lies in it.
    needed = {f for folder in (*real, *to_correct) for f in (folder, *paths.ancestors(folder))}
    needed.add("")
    chosen = {path if paths.parent(path) in needed else paths.parent(path) for path in expected}
    if len(chosen) > _MAX_LISTED:
        chosen = {_outermost_fixture(path, needed) for path in chosen}
    outermost = sorted(path for path in chosen if chosen.isdisjoint(paths.ancestors(path)))
    comment = "Fixtures and templates that cargo cannot read. No guard checks them."
    yield Proposal("exclude", comment, list(map(pattern_for, outermost)))


def _is_broken_on_purpose(model: Model, path: str) -> bool:
    """Whether an unreadable file is a fixture or a template. A merge conflict is neither."""
    file = model.files.text(path)
    if not isinstance(file, TextFile) or file.conflict():
        return False
    # Only a placeholder on the line with the error makes the file a template.
    line = model.read_errors[path].line
    at_fault = file.text.split("\n", line)[line - 1 : line]
    return is_fixture(paths.parent(path)) or any(map(_PLACEHOLDER.search, at_fault))


def _outermost_fixture(path: str, needed: set[str]) -> str:
    holders = (f for f in paths.ancestors(path) if f not in needed and is_fixture(f + "/"))
    return [path, *holders][-1]
