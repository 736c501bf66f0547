"""What `guards explain` says. All of it comes from the guards' own declarations."""

import json
from collections.abc import Iterator

from guards.checks.registry import ALWAYS_RUN, CONFIG_SHAPE, GUARDS, codes_of
from guards.config.shape import Schema
from guards.finding import Code
from guards.report.terminal import Terminal

# The tables of the config that belong to no guard.
SHARED_TABLES = ("allow", "build", "releases")
_EVERY_RUN = {
    "files": "Every file that a guard needs can be read.",
    "config": "Every entry of the config does something.",
}


def render_schema() -> str:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "guards.toml"}
    return json.dumps(head | CONFIG_SHAPE.schema(), indent=2) + "\n"


def render_overview(terminal: Terminal) -> str:
    lines = []
    for name in (*GUARDS, *_EVERY_RUN):
        codes = ", ".join(code.name.partition("/")[2] for code in codes_of(name))
        lines += [*_heading(name, terminal), _labelled("codes", codes, terminal), ""]
    ending = "`guards explain GUARD` and `guards explain GUARD/CODE` say more."
    return "\n".join([*lines, terminal.fold(ending, 0, 0)]) + "\n"


def render_guard(name: str, terminal: Terminal) -> str:
    lines = _heading(name, terminal)
    if name in GUARDS:
        lines += ["", *_table(name, GUARDS[name].config.schema(), terminal)]
    codes = (render_code(code, terminal) for code in codes_of(name))
    return "\n".join(["\n".join(lines) + "\n", *codes])


def render_table(name: str, terminal: Terminal) -> str:
    """For one of `SHARED_TABLES`."""
    return "\n".join(_table(name, CONFIG_SHAPE.keys[name].shape.schema(), terminal)) + "\n"


def _table(name: str, schema: Schema, terminal: Terminal) -> Iterator[str]:
    header = f"[[{name}]]" if "items" in schema else f"[{name}]"
    keys = list(_key_descriptions(schema, ""))
    width = max((len(key) for key, _ in keys), default=0)
    yield f"{terminal.paint(header, 'bold')} in guards.toml"
    for key, text in keys:
        yield f"  {key:<{width}}  {terminal.fold(text, width + 4, width + 4)}"


def render_code(code: Code, terminal: Terminal) -> str:
    lines = [
        terminal.paint(f"{code.severity}[{code.name}]", code.severity),
        f"  {terminal.fold(code.meaning, 2, 2)}",
        _labelled("example", code.example, terminal),
        _labelled("fix", code.fix, terminal),
    ]
    return "\n".join(lines) + "\n"


def _heading(name: str, terminal: Terminal) -> list[str]:
    guard = GUARDS.get(name)
    runs = "always runs" if not guard or name in ALWAYS_RUN else "runs when configured"
    purpose = guard.purpose if guard else _EVERY_RUN[name]
    return [f"{terminal.paint(name, 'bold')} ({runs})", f"  {terminal.fold(purpose, 2, 2)}"]


def _labelled(label: str, text: str, terminal: Terminal) -> str:
    indent = len(label) + 4
    return f"  {terminal.paint(label, 'help')}: {terminal.fold(text, indent, indent)}"


def _key_descriptions(schema: Schema, prefix: str) -> Iterator[tuple[str, str]]:
    table = schema.get("items", schema)
    for name, key in table.get("properties", {}).items():
        default = f" (default: {json.dumps(key['default'])})" if "default" in key else ""
        need = " (required)" if name in table.get("required", ()) else default
        yield prefix + name, key["description"] + need
        yield from _key_descriptions(key, f"{prefix}{name}.")
