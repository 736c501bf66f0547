"""`guards fetch`."""

from pathlib import Path

import click

from guards.cli import output
from guards.cli.project import open_project, project_options
from guards.edit.signals import stops_as_interrupts
from guards.errors import CannotRun
from guards.releases.advisories import DatabaseClone, own_clone
from guards.repo.clone import clone_or_update, origin_of
from guards.report.terminal import plain
from guards.words import count

_RUSTSEC = "https://github.com/RustSec/advisory-db.git"


@click.command("fetch")
@click.option(
    "--url", metavar="URL", help="A mirror. Default: where the clone came from, else RustSec."
)
@click.option("--if-configured", is_flag=True, help="Only what the config needs.")
@project_options
def command(
    url: str | None, if_configured: bool, root: Path | None, config_file: Path | None
) -> int:
    """Get the RustSec advisory database, and the sources that `api-paths` reads."""
    project = open_project(root, config_file)
    config = project.config
    if config.has("api-paths"):
        from guards.commands.fetch import fetch_sources

        lines = fetch_sources(project.model(), config)
        output.show_text("".join(plain(line) + "\n" for line in lines))
    if if_configured and not config.has("advisories"):
        return 0
    folder = own_clone()
    with stops_as_interrupts():
        before, after = clone_or_update(url or origin_of(folder) or _RUSTSEC, folder)
    crates = DatabaseClone(folder).crates
    if not crates:
        raise CannotRun(f"{folder} was fetched, but is no advisory database: it has no `crates`")
    state = "is up to date" if before == after else "is updated" if before else "is cloned"
    extent = f"advisories on {count(len(crates), 'crate')}, as of {after.committed:%Y-%m-%d}"
    output.show_text(plain(f"{folder} {state}: {extent}") + "\n")
    return 0
