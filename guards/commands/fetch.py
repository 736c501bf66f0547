"""The part of `guards fetch` that downloads the crates whose paths `api-paths` resolves."""

import tempfile
from pathlib import Path

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.api_paths.rules import ApiPathsEntry
from guards.commands.moves import fetch_source, newest_release
from guards.commands.run_fix import FixOptions, read_only_run
from guards.config.config import Config
from guards.errors import CannotRun
from guards.rust.sources import Sources
from guards.toolchain.runner import CargoOptions


def fetch_sources(model: Model, config: Config) -> list[str]:
    """Downloads the sources, and returns a line of output for each crate.

    CI also fetches for untrusted pull requests, so cargo runs in an empty folder. There it sees
    neither the repository's cargo config nor its toolchain file, which can both name programs.
    """
    entries = config.entries(ApiPathsEntry)
    if not any(entry.crates for entry in entries):
        return []
    used = [
        (package, dependency)
        for package in model.crates
        for dependency in package.dependencies
        if any(entry.names(dependency.crate) for entry in entries)
    ]
    if not used:
        return []
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, MANIFEST).write_text("[workspace]\n", "utf-8")
        with read_only_run(FixOptions(Path(empty).resolve(), None, CargoOptions())) as run:
            (here,) = run.model.workspaces
            sources = Sources(model, lambda _, dependency: newest_release(run, here, dependency))
            found = dict.fromkeys(sources.of(*each) for each in used)
            wanted = [source for source in found if source and source.folder is None]
            for source in wanted:
                if cause := fetch_source(run, sources, source):
                    advice = "`cargo fetch` in a workspace that uses it gets it too"
                    raise CannotRun(f"cannot get the source of {source}: {cause}; {advice}")
    return [f"the source of {source} is there" for source in wanted]
