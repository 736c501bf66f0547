"""What a guard is made of, and the findings that every guard has in common."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from guards.cargo.model import Model
from guards.config.config import Config
from guards.config.shape import Key, Section
from guards.finding import Code, Finding, Location


class Outcome(NamedTuple):
    findings: list[Finding]
    # How much the guard looked at, such as {"locks": 218}. "undecided" is what it could not judge.
    counts: dict[str, int]


class Guard(NamedTuple):
    name: str
    # Its table in the config. The description says what the guard checks.
    config: Key
    codes: tuple[Code, ...]
    check: Callable[[Model, Config], Outcome]
    runs_unconfigured: bool = False


def no_match(location: Location, subject: str, message: str) -> Finding:
    """For a configured path, pattern or crate that matches nothing."""
    advice = f"correct it in {location.path}, or remove it: a guard that saw nothing has not passed"
    return Finding("config/no-match", subject, message, advice, (location,))


def select(
    section: Section, key: str, candidates: Sequence[str], noun: str = "file"
) -> tuple[list[str], list[Finding]]:
    """The candidates that a list of patterns covers, and findings for patterns that meet none."""
    patterns = section[key]
    selected, idle = patterns.sift(candidates)
    if key in section.written and idle:
        texts = [(patterns.texts[index], section.location(key, index)) for index in idle]
        findings = [no_match(at, text, f"`{text}` matches no {noun}") for text, at in texts]
        return selected, findings
    if not selected and patterns.texts:
        text = ", ".join(patterns.texts)
        return [], [no_match(section.location(key), text, f"`{key}` leaves no {noun} to check")]
    return selected, []
