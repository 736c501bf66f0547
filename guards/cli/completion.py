"""`guards completion`."""

import click
from click.shell_completion import get_completion_class

from guards.cli import output
from guards.cli.project import project_options


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@project_options
@click.pass_context
def command(context: click.Context, /, shell: str, **_: object) -> int:
    """Print the script that sets up a shell's completion."""
    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(context.find_root().command, {}, "guards", "_GUARDS_COMPLETE").source()
    output.show_bytes(f"{script}\n".encode())
    return 0
