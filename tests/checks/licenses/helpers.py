import csv
import io
from textwrap import dedent

HEADER = "Package Name,Version,License (SPDX),Source,Repository URL,Description,Notes\n"
MISSING = "licenses/missing-row"


def configure(repo, *rows, more=""):
    """A config, and an inventory with a row for each `name,version,license` or bare name."""
    repo.write("guards.toml", '[licenses]\ninventory = "licenses.csv"\n' + dedent(more))
    lines = (row if "," in row else f"{row},1.0.0,MIT,,,," for row in rows)
    repo.write("licenses.csv", HEADER + "".join(f"{line}\n" for line in lines))


def found(repo):
    """Each finding as (code without the guard's name, subject)."""
    summary = repo.check("licenses").summary
    return [(code.removeprefix("licenses/"), subject) for code, subject, _ in summary]


def table(repo, path="licenses.csv"):
    """The rows, as the standard library reads them."""
    return list(csv.reader(io.StringIO(repo.read(path), newline="")))[1:]
