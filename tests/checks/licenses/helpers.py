import csv
import io
from textwrap import dedent

from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model, run_guards
from guards.config.config import Config
from guards.repo.worktree import WorkingTree

HEADER = "Package Name,Version,License (SPDX),Source,Repository URL,Description,Notes\n"
MISSING = "licenses/missing-row"


NAMES_ONLY = "\ncheck-versions = false\n"


def configure(repo, *rows, more=""):
    """A config, and an inventory with a row for each `name,version,license` or bare name."""
    repo.write("guards.toml", '[licenses]\ninventory = "licenses.csv"\n' + dedent(more))
    lines = (row if "," in row else f"{row},1.0.0,MIT,,,," for row in rows)
    repo.write("licenses.csv", HEADER + "".join(f"{line}\n" for line in lines))


def report(repo):
    """The guard's report, without the cost of starting the command."""
    config = Config(CONFIG_SHAPE, data=(repo.root / "guards.toml").read_bytes())
    return run_guards(build_model(WorkingTree(repo.root), config), config, [GUARDS["licenses"]])


def found(repo):
    """Each finding as (code without the guard's name, subject)."""
    return [(f.code.removeprefix("licenses/"), f.subject) for f in report(repo).findings]


def undecided(repo):
    return [f"{path}:{line}: {reason}" for path, line, reason in report(repo).undecided["licenses"]]


def table(repo, path="licenses.csv"):
    """The rows, as the standard library reads them."""
    return list(csv.reader(io.StringIO(repo.read(path), newline="")))[1:]
