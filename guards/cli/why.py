"""`guards why`."""

from pathlib import Path

import click

from guards.cargo.model import Model
from guards.cli import output
from guards.cli.project import open_project, project_options, warn_of_unread_files
from guards.commands.selection import select_crates
from guards.errors import CannotRun
from guards.policy.holdings import crate_names, holdings
from guards.report.why_report import Held, render_why, render_why_json
from guards.words import did_you_mean, some_of


def _crates(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    try:
        project = open_project(context.params.get("root"), context.params.get("config_file"))
    except CannotRun:
        return []
    names = crate_names(project.model())
    return sorted(name for name in names if name.startswith(start) and name.isprintable())


@click.command("why")
@click.argument("crate", metavar="CRATE[@VERSION]", shell_complete=_crates)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    help="The form of the answer. Default: text.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every route and every workspace.")
@project_options
def command(
    crate: str, form: str, show_all: bool, root: Path | None, config_file: Path | None
) -> int:
    """Show who holds each version of a crate, and through what."""
    model = open_project(root, config_file).model()
    pattern, _, version = crate.partition("@")
    status = warn_of_unread_files(model)
    absent = "no workspace locks or declares {}"
    names = select_crates([pattern], crate_names(model), absent) if "*" in pattern else [pattern]
    held = [(name, holding) for name in names for holding in holdings(model, name)]
    if not held:
        raise CannotRun(absent.format(f"`{pattern}`") + _hint(model, pattern))
    if version:
        held = _at_version(held, pattern, version.lstrip("=v"))
    if form == "json":
        output.show(render_why_json(pattern, held))
    else:
        output.show_text(render_why(held, output.terminal(show_all)))
    return status


def _hint(model: Model, name: str) -> str:
    for crate in model.crates:
        for dependency in crate.dependencies:
            if dependency.key == name != dependency.crate:
                return f"; that is {crate.manifest.path}'s name for `{dependency.crate}`"
    return did_you_mean(name, sorted(crate_names(model) - {name}))


def _at_version(held: Held, name: str, version: str) -> Held:
    """Keeps the holdings at this version. `2` and `2.0` match every version that starts so."""
    locked = [
        (holding.package.version, (crate, holding)) for crate, holding in held if holding.package
    ]
    chosen = [
        holding
        for at, holding in locked
        if f"{at}.".startswith(f"{version}.") or at.text.partition("+")[0] == version
    ]
    if not chosen:
        versions = some_of(map(str, sorted({at for at, _ in locked})), 8)
        others = f", only {versions}" if versions else ""
        raise CannotRun(f"no lock holds {name} {version}{others}")
    return chosen
