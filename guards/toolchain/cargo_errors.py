"""What cargo's resolver says when it fails."""

import re
from typing import NamedTuple

from guards.fix_result.left import Demand

TIMED_OUT = "cargo gave no answer"

_UNSATISFIED = re.compile(
    r"error: (?:failed to select a version for (?:the requirement )?`([^`\s]+)"
    r"|no matching package (?:named `([^`]+)`|found\s+searched package name: `([^`]+)`))"
)
_PACKAGE = re.compile(r"package `([^`\s]+) v([^`\s]+)")
_FIRST_DEMAND = re.compile(
    r"(?:the requirement `\S+ = \"(?P<direct>[^\"]*)\"|the requirements `(?P<among>[^`]*)`)"
)
_SELECTED_DEMAND = re.compile(
    r"previously selected package `.*\n"
    r".*dependency `(\S+) = \"([^\"]*)\"`.* of package `([^`\s]+) v([^`\s]+)"
)
_BAD_CHECKSUM = re.compile(r"error: checksum for `([^`\s]+) v")
_NOT_THE_MANIFESTS_FAULT = (
    "failed to get ",
    "failed to load source",
    "nable to update ",
    TIMED_OUT,
    "toolchain ",
)


class Conflict(NamedTuple):
    # The crate for which no version would do.
    crate: str
    # The name and version of each package in the chains of dependents, nearest first.
    involved: list[tuple[str, str]]
    demands: tuple[Demand, ...]
    # The pinned version is not in the index at all.
    is_unknown_pin: bool


def read_conflict(error: str) -> Conflict | None:
    """None if the failure is not one of choosing versions."""
    unsatisfied = _UNSATISFIED.match(error)
    if not unsatisfied:
        return None
    crate = next(filter(None, unsatisfied.groups()))
    involved: list[tuple[str, str]] = list(dict.fromkeys(_PACKAGE.findall(error)))
    demands = []
    if involved and (first := _FIRST_DEMAND.search(error)):
        demands.append(Demand(*involved[0], crate, first["direct"] or first["among"]))
    for name, requirement, dependent, version in _SELECTED_DEMAND.findall(error):
        demands.append(Demand(dependent, version, name, requirement))
    return Conflict(crate, involved, tuple(demands), "(locked to " in error.partition("\n")[0])


def crate_with_bad_checksum(error: str) -> str | None:
    match = _BAD_CHECKSUM.match(error)
    return match[1] if match else None


def is_shareable(error: str) -> bool:
    """Whether a workspace with the same resolver input would fail in the same way."""
    first_line = error.partition("\n")[0]
    is_external = any(words in first_line for words in _NOT_THE_MANIFESTS_FAULT)
    return bool(read_conflict(error)) or is_external
