"""`guards init`."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import click

from guards.checks.registry import CODES, CONFIG_SHAPE
from guards.checks.run import build_model, choose_guards, run_guards
from guards.cli import output
from guards.cli.project import find_root, project_options
from guards.commands.init import propose_config
from guards.config import CONFIG_NAME
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding, Report
from guards.repo.worktree import WorkingTree
from guards.report.terminal import Terminal, plain
from guards.report.text_report import verdict
from guards.words import count, some_of

_FIXING_COMMAND = re.compile(r"`guards [^`]*--(?:fix|align)[^`]*`")


@click.command("init")
@project_options
def command(root: Path | None, config_file: Path | None) -> int:
    """Write a first guards.toml from what the repository holds. It never overwrites."""
    folder = find_root(root)
    target = config_file or folder / CONFIG_NAME
    name = str(config_file or (CONFIG_NAME if folder == Path.cwd().resolve() else target))
    if os.path.lexists(target):
        raise _exists(name)
    tree = WorkingTree(folder)
    data = propose_config(tree)
    config = Config(CONFIG_SHAPE, Path(name).name, data)
    model = build_model(tree, config)
    report = run_guards(model, config, choose_guards(config))
    _create(target, name, data)

    terminal = output.terminal()
    sentences = [f"Wrote {name}, which runs {some_of(report.counts, len(report.counts))}."]
    if config.exclude.texts:
        excluded = some_of(config.exclude.texts, 1)
        sentences.append(f"It excludes what looks like a broken fixture or template: {excluded}.")
    if config.allows:
        sentences.append(
            f"It has {count(len(config.allows), '[[allow]] entry')} for what may differ on "
            "purpose. Remove one to have `guards --fix` bring its files in line."
        )
    if not model.manifests:
        sentences.append(f"There is no readable Cargo.toml in {folder}.")
    lines = [terminal.fold(plain(sentence), 0, 2) for sentence in sentences]
    output.show_text("\n".join([*lines, "", *_state_today(report, terminal)]) + "\n")
    return 0


def _exists(name: str) -> CannotRun:
    return CannotRun(
        f"{name} already exists, and `guards init` never overwrites\n"
        "  help: `guards init --config FILE` writes a fresh proposal to another file"
    )


def _create(target: Path, name: str, data: bytes) -> None:
    try:
        # Exclusive creation fails on a symlink too, even one that leads nowhere.
        file = target.open("xb")
        try:
            with file:
                file.write(data)
        except BaseException:
            target.unlink()
            raise
    except FileExistsError:
        raise _exists(name) from None
    except OSError as error:
        raise CannotRun(f"cannot write {name}: {error.strerror}") from None


def _state_today(report: Report, terminal: Terminal) -> Iterator[str]:
    if not report.findings:
        yield "Nothing is wrong today. Run `guards` in CI to keep it so."
        return
    yield f"Today `guards` finds {verdict(report.findings)}:"
    by_code = {code: list(same) for code, same in groupby(report.findings, key=lambda f: f.code)}
    digits = max(len(f"{len(findings):,}") for findings in by_code.values())
    width = max(map(len, by_code))
    for code, findings in by_code.items():
        label = terminal.paint(code.ljust(width), findings[0].severity)
        advice = terminal.fold(_advice(findings), digits + width + 6, digits + width + 6)
        yield f"  {len(findings):>{digits},}  {label}  {advice}"
    if report.failed:
        gate = "To gate pull requests before that is fixed, run `guards --since origin/main` in CI."
        yield "\n" + terminal.fold(gate, 0, 0)


def _advice(findings: list[Finding]) -> str:
    code = findings[0].code
    fixable = sum(finding.fixable for finding in findings)
    if code == "files/unreadable":
        unreadable = some_of((plain(finding.subject) for finding in findings), 1)
        return f"Fix {unreadable}, or add to `exclude` what is broken on purpose."
    if not fixable:
        return CODES[code].fix
    # Take the command from the finding's help, which may add `--align` or `--prune`.
    named = _FIXING_COMMAND.search(next(f.help for f in findings if f.fixable))
    fixes = f"{plain(named[0]) if named else '`guards --fix`'} fixes"
    if fixable == len(findings):
        return f"{fixes} {'it' if fixable == 1 else 'them'}."
    return f"{fixes} {fixable:,}; `guards` says what the rest need."
