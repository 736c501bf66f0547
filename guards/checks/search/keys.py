"""The values that a dotted key names in a TOML, JSON or YAML file."""

from typing import Literal

from guards.checks.search.node import DottedKey, ValueNode
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

Format = Literal["toml", "json", "yaml"]
# The keys are file suffixes, which also serve as the languages of code blocks.
FORMATS: dict[str, Format] = {
    "toml": "toml",
    "json": "json",
    "jsonc": "json",
    "code-workspace": "json",
    "yaml": "yaml",
    "yml": "yaml",
    "cff": "yaml",
}


def format_by_name(path: str) -> Format | None:
    _, dot, suffix = path.rpartition(".")
    return FORMATS.get(suffix.lower()) if dot else None


def format_of(file: TextFile) -> Format:
    """Go by the suffix, or by the content for a file such as `.cargo/config` or `.babelrc`."""
    looks_like_json = file.text.lstrip().startswith(("{", "//", "/*"))
    return format_by_name(file.path) or ("json" if looks_like_json else "toml")


def read_nodes(file: TextFile, kind: Format, key: DottedKey | None = None) -> list[ValueNode]:
    """Return the values that the key names, or all values with no key. Raises `Unreadable`."""
    if kind == "yaml":
        # PyYAML is slow to import.
        from guards.checks.search.yaml_nodes import yaml_nodes

        return yaml_nodes(file, key)
    if kind == "json":
        from guards.checks.search.json_nodes import json_nodes

        return [node for node in json_nodes(file) if key is None or key.names(node.key)]
    return toml_nodes(TomlFile(file), key)


def toml_nodes(document: TomlFile, key: DottedKey | None) -> list[ValueNode]:
    found = [path for path, _ in key.paths_in(document.data)] if key else document.spans
    return [_toml_node(document, path) for path in found]


def _toml_node(document: TomlFile, path: KeyPath) -> ValueNode:
    value = document.value(path)
    if isinstance(value, dict | list):
        at = document.offset(path)
        return ValueNode(path, None, at, at, at)
    span = document.spans[path]
    start, end = span.value_start, span.value_end
    spelled = value if isinstance(value, str) else document.file.text[start:end]
    return ValueNode(path, spelled, start, end, span.name_start)
