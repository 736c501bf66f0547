"""The part of `guards fetch` that downloads the crates whose paths `api-paths` resolves."""

from functools import partial
from pathlib import Path

from guards.checks.api_paths.rules import ApiPathsEntry
from guards.commands.moves import fetch_source, newest_release
from guards.commands.run_fix import FixOptions, read_only_run
from guards.config.config import Config
from guards.errors import CannotRun
from guards.rust.sources import Sources
from guards.toolchain.runner import CargoOptions


def fetch_sources(root: Path, config_file: Path | None, config: Config) -> list[str]:
    """Returns a line for each crate. Without `crates` in the config, it starts no cargo."""
    entries = [entry for entry in config.entries(ApiPathsEntry) if entry.crates]
    if not entries:
        return []
    with read_only_run(FixOptions(root, config_file, CargoOptions())) as run:
        sources = Sources(run.model, partial(newest_release, run))
        used = (
            sources.of(package, dependency)
            for package in run.model.crates
            for dependency in package.dependencies
            if any(entry.names(dependency.crate) for entry in entries)
        )
        wanted = [source for source in dict.fromkeys(used) if source and source.folder is None]
        for source in wanted:
            if cause := fetch_source(run, sources, source):
                raise CannotRun(f"cannot get the source of {source}: {cause}")
    return [f"the source of {source} is there" for source in wanted]
