"""A first `guards.toml`, worked out from what the repository holds."""

from functools import cached_property
from textwrap import wrap
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from guards.checks.proposal import Proposal
from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model
from guards.commands.init_exclusions import propose_exclusions
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding
from guards.repo.tree import Tree

_WIDTH = 100
_HEADER = """\
# Written by `guards init` from what the repository held. Change it freely.
# `guards explain GUARD` lists a guard's keys.
"""


def propose_config(tree: Tree) -> bytes:
    """An entry that would give a `config/*` finding is never written."""
    trial = _Trial(tree, list(propose_exclusions(_Trial(tree, []).model)))
    for guard in GUARDS.values():
        for proposal in guard.propose(trial) if guard.propose else ():
            if not proposal.is_active or trial.is_sound(proposal):
                trial.kept.append(proposal)
    return "\n".join([_HEADER, *(_commented(proposal) for proposal in trial.kept)]).encode(
        errors="replace"
    )


class _Trial:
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
        lines += [""] if body else []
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
