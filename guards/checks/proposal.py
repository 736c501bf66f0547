"""What a guard offers to `guards init`: a commented piece of a config, tried on the repository."""

import re
from collections.abc import Iterable, Mapping, Sequence
from textwrap import wrap
from typing import Any, NamedTuple, Protocol

import tomlkit
from tomlkit.items import Item, Table

from guards.cargo.model import Model
from guards.config.config import Config
from guards.finding import Finding
from guards.policy.folders import is_own_code
from guards.repo import paths

_WIDTH = 100


class Proposal(NamedTuple):
    # A guard's name, or `exclude`.
    key: str
    # Our own words only: text from the repository could end the comment.
    comment: str
    # A dictionary for `[key]`, a list of them for `[[key]]`, or None for the comment alone.
    value: Any
    # One that is not active is a hint, written as a comment.
    is_active: bool = True
    # The comments above some keys of the table.
    remarks: Mapping[str, str] = {}
    # The `[[allow]]` entries that keep a first `--fix` off what may differ on purpose.
    allows: Sequence[dict[str, Any]] = ()

    @property
    def toml(self) -> str:
        document = tomlkit.document()
        if isinstance(self.value, dict):
            document[self.key] = self._table(self.value)
        elif self.value and isinstance(self.value[0], dict):
            document[self.key] = tables = tomlkit.aot()
            tables.extend(map(self._table, self.value))
        elif self.value:
            document[self.key] = _item(self.key, self.value)
        return tomlkit.dumps(document)

    @property
    def text(self) -> str:
        body = [line for line in self.toml.split("\n") if line]
        lines = [f"# {line}" for line in wrap(self.comment, _WIDTH - 2, break_on_hyphens=False)]
        lines += body if self.is_active else [f"# {line}" for line in body]
        if self.allows and self.is_active:
            lines += [""] if body else []
            lines.append(Proposal("allow", "", list(self.allows)).toml.strip())
        return "\n".join(lines) + "\n"

    def _table(self, values: dict[str, Any]) -> Table:
        table = tomlkit.table(is_super_table=False)
        for key, value in values.items():
            if key in self.remarks:
                table.add(tomlkit.comment(self.remarks[key]))
            is_nested = isinstance(value, dict) and {*map(type, value.values())} == {dict}
            table[key] = self._table(value) if is_nested else _item(key, value)
        return table


class Trial(Protocol):
    model: Model

    @property
    def stale_locks(self) -> set[str]:
        """The locks that no longer fit their manifests."""

    def config(self, proposal: Proposal | None = None) -> Config:
        """What earlier guards have proposed, and this proposal, with no `[[allow]]`."""

    def findings(self, proposal: Proposal) -> list[Finding]:
        """What the proposal's guard would find under that config."""


def allow(code: str, subject: str, files: Iterable[str], reason: str) -> list[dict[str, Any]]:
    """The `[[allow]]` entry for these files, if there are any."""
    patterns = [pattern_for(path) for path in sorted(files)]
    named = {"subject": subject} if subject else {}
    return [{"code": code, **named, "paths": patterns, "reason": reason}] if patterns else []


def without_fixtures(folders: Iterable[str]) -> list[str]:
    """Patterns for everything but the fixtures and vendored code that these folders lie in."""
    left_out = set()
    for folder in folders:
        foreign = [each for each in (folder, *paths.ancestors(folder)) if not is_own_code(each)]
        # Below `tests` or `templates`, every folder is a fixture.
        holder = paths.parent(foreign[-1]) if foreign else ""
        is_holder = holder and not is_own_code(paths.child(holder, "any"))
        left_out.update([holder] if is_holder else foreign[-1:])
    return ["**", *(f"!{pattern_for(folder)}" for folder in sorted(left_out))]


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


def pattern_for(path: str) -> str:
    """The pattern that stands for just this path. `?` takes the place of a byte that is no text."""
    literal = re.sub("[\ud800-\udfff]", "?", re.sub(r"[*?\[]", r"[\g<0>]", paths.shown(path)))
    return f"./{literal}" if literal.startswith("!") or not literal.strip() else literal
