"""`guards explain`, completion, start-up, and the files that ship beside the package."""

import json
import re
import shlex
import sys

import click
import jsonschema
import pytest
import tomli
import yaml

from guards import __version__
from guards.checks.guard import package_of
from guards.checks.registry import ALWAYS_RUN, CODES, CONFIG_SHAPE, GUARDS, NAMES
from guards.cli import COMMANDS
from guards.cli.group import cli
from guards.cli.main import run
from guards.config.config import Config
from guards.errors import CannotRun
from tests.support import repository
from tests.support.repository import PROJECT


def read(path):
    return (PROJECT / path).read_text(encoding="utf-8")


def test_every_code_and_guard_is_explained(capsys):
    for name, code in CODES.items():
        for topic in (name, name.partition("/")[0], f"{code.severity}[{name}]:"):
            assert run(["explain", topic]) == 0
            said = capsys.readouterr().out
            assert all(part and part in said for part in (code.meaning, code.example, code.fix))
    assert run(["explain"]) == 0
    assert set(GUARDS) <= set(capsys.readouterr().out.split())
    run(["explain", "lock-parity"])
    assert re.search(r'\n  prefer .*\(default: "highest"\)\n', capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("explain duplicate-local", 0, "error[lock-parity/duplicate-local]"),
        ("explain lock-parity/verison", 2, "did you mean `lock-parity/version`?"),
        ("explain licenses --schema", 2, "takes no guard"),
        ("aling", 2, "did you mean `align`?"),
        ("--version", 0, f"guards {__version__}"),
        ("help why", 0, "Usage: guards why"),
        ("--root . explain config", 0, "config/no-match"),
    ],
)
def test_spellings(capsys, arguments, status, text):
    assert run(arguments.split()) == status
    assert text in capsys.readouterr()[bool(status)]


def test_the_committed_schema_is_the_codes(repo):
    advice = "run `guards explain --schema > guards.schema.json`"
    assert read("guards.schema.json") == repo.guards("explain", "--schema").stdout, advice


@pytest.mark.parametrize(
    ("config", "is_valid"),
    [
        (read("testdata/drifted/guards.toml"), True),
        ('allow = [{ code = "lock-parity", reason = "r", expires = 2030-01-31 }]', True),
        ('allow = [{ code = "lock-parity" }]', False),
        ('allow = [{ code = "nothing", reason = "r" }]', False),
        ('exclude = "tests"', False),
        ('[lock-parity]\npaths = ["a"]', False),
        ('[[lock-parity]]\npath = ["a"]', False),
        ("[[lock-parity]]\npaths = []", False),
    ],
)
def test_the_schema_agrees_with_the_reader(config, is_valid):
    schema = json.loads(read("guards.schema.json"))
    jsonschema.Draft7Validator.check_schema(schema)
    # Editors hand a TOML date to the schema as a string.
    document = json.loads(json.dumps(tomli.loads(config), default=str))
    assert jsonschema.Draft7Validator(schema).is_valid(document) == is_valid
    if is_valid:
        Config(CONFIG_SHAPE, data=config.encode())
    else:
        with pytest.raises(CannotRun):
            Config(CONFIG_SHAPE, data=config.encode())


def test_completion_in_bash(agreed, needs, tmp_path):
    program = tmp_path / "tmp/guards"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(repository.GUARDS)} "$@"\n')
    program.chmod(0o755)
    wanted = {
        "guards l": "lock-parity lock-health licenses",
        "guards w": "why workspaces",
        "guards --s": "--staged --since",
        "guards lock-parity lock": "lock-health",
        "guards --format s": "sarif",
        "guards explain lock-parity/s": "lock-parity/source",
        "guards why s": "syn",
    }
    script = ['PATH="$TMPDIR:$PATH"', 'eval "$(guards completion bash)"']
    for line in wanted:
        script += [f"COMPREPLY=() COMP_WORDS=({line}) COMP_CWORD={line.count(' ')}"]
        script += ['_guards_completion guards; echo "${COMPREPLY[@]}"']
    result = agreed.run(needs("bash"), "-c", "\n".join(script))
    assert result.stdout.splitlines() == list(wanted.values())


def modules_loaded(repo, *arguments):
    script = "import sys, guards.cli.main as m; m.run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    return set(repo.run(sys.executable, "-c", script, *arguments).stderr.split())


@pytest.mark.parametrize(
    "arguments",
    [
        "check",
        "--format json",
        "--format github",
        "--format sarif",
        "--since HEAD",
        "--fix",
        "diff",
    ],
)
def test_a_guard_that_is_not_configured_is_not_imported(drifted, arguments):
    drifted.write("guards.toml", 'text-rules = [{ name = "n", paths = ["**"], forbid = ["syn"] }]')
    loaded = modules_loaded(drifted, *arguments.split())
    others = {name for name in NAMES if package_of(name) in loaded}.difference(ALWAYS_RUN)
    assert others == {"text-rules"}


@pytest.mark.parametrize(
    ("pattern", "can_run_long"),
    [
        (r"nightly-\d{4}", False),
        (r"dbg!\(", False),
        (r"\d+x", True),
        ("(a|a){9}", True),
        ("." * 61, True),
    ],
)
def test_only_a_pattern_that_can_run_long_loads_the_timed_engine(agreed, pattern, can_run_long):
    agreed.write(
        "guards.toml", f"text-rules = [{{ name = 'n', paths = ['**'], forbid = ['{pattern}'] }}]"
    )
    assert ("regex" in modules_loaded(agreed)) == can_run_long


def test_a_plain_check_loads_nothing_that_it_does_not_need(agreed):
    loaded = modules_loaded(agreed)
    assert "guards.report.text_report" in loaded
    unneeded = {"git", "filelock", "tomlkit", "tree_sitter", "yaml", "guards.edit"}
    unneeded |= {"guards.report.sarif_report", "guards.report.github_report", "guards.toolchain"}
    unneeded |= {package_of(name) for name in NAMES if name not in ALWAYS_RUN}
    assert loaded & unneeded == set()


def test_the_hook_runs_as_declared(drifted):
    hook = yaml.safe_load(read(".pre-commit-hooks.yaml"))[0]
    program, *arguments = hook["entry"].split()
    assert (hook["id"], program, hook["pass_filenames"]) == ("guards", "guards", False)
    assert "ex/d/Cargo.lock" in drifted.guards(*arguments).stdout


def test_the_action_passes_on_and_documents_each_input():
    action = yaml.safe_load(read("action.yml"))
    assert set(re.findall(r"inputs\.([\w-]+)", read("action.yml"))) == set(action["inputs"])
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])
    assert all(f"| `{name}` |" in read("docs/ci.md") for name in action["inputs"])


def test_the_documented_workflows_are_valid(repo, needs):
    blocks = re.findall(r"```yaml\n(name: .*?)```", read("docs/ci.md"), re.DOTALL)
    assert len(blocks) == 4
    for number, block in enumerate(blocks):
        repo.write(f".github/workflows/{number}.yml", block)
    result = repo.run(needs("actionlint"))
    assert result.status == 0, result


def test_every_command_is_documented():
    assert [name for name in COMMANDS if f"`guards {name}" not in read("docs/commands.md")] == []


@pytest.mark.parametrize("name", ["check", "why", "workspaces", "explain"])
def test_every_option_is_documented(name):
    command = cli.get_command(click.Context(cli), name)
    manual = read("docs/commands.md")
    options = [word for p in command.params for word in p.opts if word.startswith("--")]
    assert [word for word in options if not re.search(rf"{word}(?![\w-])", manual)] == []


@pytest.mark.parametrize("command", ["--fix", "align", "bump"])
def test_a_timeout_of_nan_is_refused(repo, command):
    result = repo.guards(command, "--timeout", "nan")
    assert (result.status, result.stdout) == (2, "")
    assert "'--timeout': nan is not a number of seconds" in result.stderr
