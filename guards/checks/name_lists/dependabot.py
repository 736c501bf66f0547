"""The folders in which Dependabot updates cargo's files."""

from collections.abc import Iterable

from guards.cargo.model import Model
from guards.checks.name_lists.place import Part, Place
from guards.checks.search.keys import read_nodes
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile


def folder_name(folder: str) -> str:
    """As dependabot.yml spells it."""
    return f"/{folder}"


def dependabot_folders(model: Model, file: TextFile) -> Part:
    """Raises `Unreadable`."""
    nodes = [node for node in read_nodes(file, "yaml") if node.key[:1] == ("updates",)]
    for_cargo = {
        node.key[1]
        for node in nodes
        if (node.key[2:], node.value) == (("package-ecosystem",), "cargo")
    }
    names = [
        (folder_name(folder), Place(file, node.start))
        for node in nodes
        if node.value and node.key[2:3] in (("directory",), ("directories",))
        if node.key[1] in for_cargo
        for folder in _folders(model, node.value)
    ]
    return Part(Place(file.path), names)


def _folders(model: Model, written: str) -> Iterable[str]:
    folder = paths.resolve("", written.lstrip("/"))
    if "*" not in folder:
        return [folder]
    return filter(Patterns([folder]).names, model.listed_manifest_folders)
