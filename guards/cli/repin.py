"""`guards repin`."""

from typing import Any

import click

from guards.cli.cargo_options import cargo_options, format_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import project_options
from guards.commands.repin import RepinRequest, repin


@click.command("repin")
@click.argument("crates", metavar="CRATE[@RANGE]...", nargs=-1, required=True)
@click.option("--version", metavar="REQ", help="Take a registry release.")
@click.option("--git", metavar="URL", help="The git repository. Default: the present one.")
@click.option("--tag", metavar="TAG", help="Take a git tag.")
@click.option("--branch", metavar="BRANCH", help="Take a git branch, at its present commit.")
@click.option("--rev", metavar="REV", help="Take a git commit.")
@click.option("--path", metavar="DIR", help="Take the package of that name below DIR.")
@click.option("--precise", metavar="COMMIT", help="Move only the locks, to this git commit.")
@click.option("--keep-going", is_flag=True, help="Write all that can be moved, and name the rest.")
@format_option
@cargo_options
@project_options
def command(
    crates: tuple[str, ...],
    version: str | None,
    git: str | None,
    path: str | None,
    precise: str | None,
    keep_going: bool,
    **options: Any,
) -> int:
    """Move crates, with their shared-pins groups, in every manifest and lock.

    `rand@0.8` moves only the requirements on that range.
    It is all or nothing, unless --keep-going is given.
    """
    given = [(kind, options.pop(kind)) for kind in ("tag", "branch", "rev")]
    references = [(kind, name) for kind, name in given if name is not None]
    values = [name for _, name in references]
    values += (value for value in (version, path, precise) if value is not None)
    if len(values) != 1 or not values[0].strip() or (git is not None and not references):
        raise click.UsageError(
            "give one of --version, --path, --precise, --tag, --branch and --rev; "
            "--git goes with the last three"
        )
    request = RepinRequest(crates, version, git, next(iter(references), None), path, precise)
    return fix_and_show("repin", lambda run: repin(run, request, keep_going=keep_going), **options)
