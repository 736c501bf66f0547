"""Makes cargo fetch index rows or a release, by giving it a made-up package that needs them."""

from collections.abc import Iterable

from guards.cargo.lock_writer import render_lock
from guards.cargo.model import Model
from guards.cargo.resolution import Resolution, new_node
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO, Origin
from guards.cargo.workspace import Workspace
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.toml import quote
from guards.repo.tree import Overlay
from guards.toolchain.cargo_errors import crates_in_conflict, lacks_toolchain
from guards.toolchain.runner import CargoRunner, Completed

_NAME = "guards-stand-in"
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
    """Fetches these crates' rows. Returns cargo's error, or "" on success.

    Each crate is required at `<0.0.0`, so cargo fetches all their rows at once and then stops. The
    first workspace whose toolchain is installed supplies the config.
    """
    lines = (
        _dependency_line(f"d{n}", name, "<0.0.0", origin) for n, name in enumerate(sorted(names))
    )
    dependencies, error = "".join(lines), ""
    for workspace in workspaces:
        completed = _run(cargo, model, workspace, dependencies, "generate-lockfile", None)
        error = "" if completed.ok or crates_in_conflict(completed.error) else completed.error
        if not lacks_toolchain(error):
            break
    # The first line may name our stand-in, which the user knows nothing of.
    first, _, causes = error.partition("\n")
    return (
        f"error: cannot fetch the index of {origin.source}\n{causes}" if _NAME in first else error
    )


def download(cargo: CargoRunner, model: Model, name: str, version: Version, origin: Origin) -> str:
    """Has cargo unpack the release in its home. Returns cargo's error, or "" on success."""
    node = new_node(name, version, origin)
    holders = [
        w for w, held in model.locked_copies(name).items() if any(p.slot == node.slot for p in held)
    ]
    # Cargo takes a yanked release, or one commit of a branch, only from a lock.
    lock = render_lock(Resolution({node.slot: node}), 3).encode()
    line = _dependency_line("wanted", name, f"={version}", origin)
    completed = _run(cargo, model, (holders or model.workspaces)[0], line, "fetch", lock)
    return "" if completed.ok else completed.error


def _dependency_line(key: str, name: str, requirement: str, origin: Origin) -> str:
    fields, source = {"package": name, "version": requirement}, origin.source
    if source.is_git:
        fields["git"] = origin.url
        if source.reference:
            fields[source.reference_kind] = source.reference
    elif source != CRATES_IO:
        fields["registry-index"] = origin.spelled().removeprefix("registry+")
    pairs = ", ".join(f"{field} = {quote(value)}" for field, value in fields.items())
    return f"{key} = {{ {pairs}, default-features = false }}\n"


def _run(
    cargo: CargoRunner,
    model: Model,
    workspace: Workspace,
    lines: str,
    verb: str,
    lock: bytes | None,
) -> Completed:
    """Runs cargo in the workspace's folder, so that its cargo config and toolchain apply."""
    files = Overlay(model.files.tree, {workspace.manifest.path: (_HEAD + lines).encode()})
    probe = Model(Files(files, Patterns([])))
    root = probe.manifest(workspace.folder)
    stand_in = root and probe.workspace_of(root)
    assert stand_in, "the manifest is our own"
    return cargo.run(probe, stand_in, [verb], lock)
