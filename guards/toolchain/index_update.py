"""Having cargo bring its copy of a registry's index up to date."""

from collections.abc import Iterable

from guards.cargo.model import Model
from guards.cargo.source import CRATES_IO, Origin
from guards.cargo.workspace import Workspace
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.toml import quote
from guards.repo.tree import Overlay
from guards.toolchain.cargo_errors import crates_in_conflict, lacks_toolchain
from guards.toolchain.runner import CargoRunner

_NAME = "index-update"
_HEAD = f"""\
[package]
name = "{_NAME}"
version = "0.0.0"
[lib]
path = "lib.rs"
[workspace]
[dependencies]
"""


def update_index(
    cargo: CargoRunner,
    model: Model,
    workspaces: Iterable[Workspace],
    origin: Origin,
    names: Iterable[str],
) -> str:
    """Returns cargo's error, if it could not. A workspace gives the config and the toolchain.

    Cargo fetches the rows of all dependencies at once, then stops, as no release is below 0.0.0.
    """
    index = quote(origin.spelled().removeprefix("registry+"))
    registry = "" if origin.source == CRATES_IO else f", registry-index = {index}"
    lines = (
        f'd{number} = {{ package = {quote(name)}, version = "<0.0.0"{registry} }}\n'
        for number, name in enumerate(sorted(names))
    )
    manifest, error = (_HEAD + "".join(lines)).encode(), ""
    for workspace in workspaces:
        files = Overlay(model.files.tree, {workspace.manifest.path: manifest})
        probe = Model(Files(files, Patterns([])))
        root = probe.manifest(workspace.folder)
        stand_in = root and probe.workspace_of(root)
        assert stand_in, "the manifest is our own"
        completed = cargo.run(probe, stand_in, ["generate-lockfile"], None)
        error = "" if completed.ok or crates_in_conflict(completed.error) else completed.error
        if not lacks_toolchain(error):
            break
    # The first line may name our stand-in, which the user knows nothing of.
    first, _, causes = error.partition("\n")
    return (
        f"error: cannot fetch the index of {origin.source}\n{causes}" if _NAME in first else error
    )
