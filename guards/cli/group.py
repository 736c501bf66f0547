"""Picks the command, however it is spelled."""

from importlib import import_module
from typing import TYPE_CHECKING

import click

from guards import __version__
from guards.cli import COMMANDS

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_COMMAND_FLAGS = {"--check": "check", "--align": "align", "--bump": "bump"}
_OPTIONS_WITH_A_VALUE = (
    "--root",
    "--config",
    "--format",
    "--rev",
    "--since",
    "--to",
    "--in",
    "--url",
    "--jobs",
    "-j",
    "--timeout",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"guards.cli.{cmd_name.replace('-', '_')}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _command_first(args, ctx.resilient_parsing))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """The first word may also be anything that `check` takes."""
        from click.shell_completion import CompletionItem

        from guards.checks.registry import GUARDS
        from guards.cli.check import command as check

        is_option = incomplete.startswith("-")
        words = [*_COMMAND_FLAGS, "--version"] if is_option else [*COMMANDS, *GUARDS]
        items = [CompletionItem(word) for word in words if word.startswith(incomplete)]
        return items + check.shell_complete(click.Context(check, parent=ctx), incomplete)


def _command_first(arguments: list[str], is_completing: bool) -> list[str]:
    """Moves the command to the front, wherever and however it was spelled."""
    if arguments[:1] in (["--help"], ["-h"], ["--version"]) or (is_completing and not arguments):
        return arguments
    if arguments[:1] == ["help"]:
        return [*arguments[1:], "--help"]
    is_first_word = True
    for index, word in enumerate(arguments):
        if word == "--":
            break
        if index and arguments[index - 1] in _OPTIONS_WITH_A_VALUE:
            continue
        if word in _COMMAND_FLAGS or (is_first_word and word in COMMANDS):
            return [_COMMAND_FLAGS.get(word, word), *arguments[:index], *arguments[index + 1 :]]
        is_first_word = is_first_word and word.startswith("-")
    return ["check", *arguments]


@click.group("guards", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="guards %(version)s")
def cli() -> None:
    """Keep the Cargo workspaces of a monorepo in agreement.

    With no command, `guards [GUARD]...` checks. `--check`, `--align` and `--bump` are the same as
    the commands. `guards check --help` lists the options of a check.

    Exit status: 0 clean or fixed, 1 findings or something unfixed, 2 could not run.
    """
