"""The file of the repository that a path in the host's code stands for."""

from dataclasses import replace

from guards.checks.kernel_launches.holes import ANY_HOLE, OUTSIDE_HOLE, has_hole, shown
from guards.checks.kernel_launches.host.project import Project
from guards.checks.kernel_launches.host.values import Text, Unknown, Value, either, unknown_from
from guards.repo import paths
from guards.repo.text import TextFile

_COMPILED = ("ptx", "cubin", "fatbin")


def included(project: Project, beside: TextFile, path: Value) -> Value:
    """Its text. For a file that a build step compiles, that of the `.cu` file of its name."""
    if not isinstance(path, Text):
        return replace(unknown_from(path, "a file that is chosen at run time"), is_outside=True)
    files = project.reader.files
    written = ANY_HOLE.split(path.value)[-1].lstrip("/")
    stem, _, suffix = paths.base_name(written).rpartition(".")
    found: list[str] = []
    if OUTSIDE_HOLE not in path.value and not paths.is_absolute(path.value):
        folders = (paths.parent(beside.path), project.crate_of(beside), "")
        tried = (paths.resolve(folder, written) for folder in folders)
        found = [each for each in tried if each in files.named(paths.base_name(written))][:1]
    is_exact = bool(found) and suffix not in _COMPILED[1:]
    if not is_exact:
        is_named = "/" in ANY_HOLE.split(path.value)[-1] or not has_hole(path.value)
        is_built = suffix in _COMPILED and is_named and not paths.is_absolute(path.value)
        found = files.named(f"{stem}.cu") if is_built else []
    texts = list(filter(None, map(project.reader.text, found)))
    if not texts:
        return Unknown(shown(path.value), is_outside=True)
    return either(Text(file.text, path.place, is_exact) for file in texts)
