"""`guards explain`."""

import click

from guards.checks.registry import CODES, GUARDS
from guards.cli import output
from guards.cli.project import project_options
from guards.errors import CannotRun
from guards.report import explanation
from guards.words import did_you_mean, some_of

_TOPICS = list(dict.fromkeys([*GUARDS, *(code.partition("/")[0] for code in CODES), *CODES]))
_TOPICS += explanation.SHARED_TABLES


def _topics(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return [topic for topic in _TOPICS if topic.startswith(start)]


@click.command("explain")
@click.argument("topic", metavar="[GUARD | CODE]", required=False, shell_complete=_topics)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of guards.toml.")
@project_options
def command(topic: str | None, schema: bool, **_: object) -> int:
    """Describe a guard, or a code and how to fix it.

    `allow`, `build` and `releases` describe those tables of the config.
    """
    terminal = output.terminal()
    if schema and topic is not None:
        raise click.UsageError("--schema covers the whole config, and takes no guard or code")
    if schema:
        output.show_bytes(explanation.render_schema().encode())
    elif topic is None:
        output.show(explanation.render_overview(terminal))
    elif (topic := _full_name(topic)) in CODES:
        output.show(explanation.render_code(CODES[topic], terminal))
    elif topic in explanation.SHARED_TABLES:
        output.show(explanation.render_table(topic, terminal))
    else:
        output.show(explanation.render_guard(topic, terminal))
    return 0


def _full_name(given: str) -> str:
    """Also takes a code as the report prints it, or its last part where only one code has that."""
    name = given.rpartition("[")[2].rstrip("]:").lower().replace("_", "-")
    if name in _TOPICS:
        return name
    codes = [code for code in CODES if code.partition("/")[2] == name]
    if len(codes) == 1:
        return codes[0]
    if codes:
        raise CannotRun(f"`{given}` is part of several codes: {some_of(codes, len(codes))}")
    hint = did_you_mean(name, _TOPICS) or "; `guards explain` lists them"
    raise CannotRun(f"`{given}` is no guard or code{hint}")
