"""Cargo's versions and version requirements."""

import re
from functools import cache
from typing import NamedTuple

_NUMBER = r"(?:0|[1-9][0-9]{0,19})"
_DOTTED = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_SUFFIXES = rf"(?:-({_DOTTED}))?(?:\+({_DOTTED}))?"
_VERSION = re.compile(rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER}){_SUFFIXES}")
_COMPARATOR = re.compile(
    rf"(>=|<=|[=><~^])? *({_NUMBER})"
    rf"(?:\.({_NUMBER}|[*xX])(?:\.(?:({_NUMBER}){_SUFFIXES}|([*xX])))?)?"
)
_WILDCARDS = ("*", "x", "X")

# Pre-release identifiers in a form that sorts: numbers before words, and a release after both.
Identifiers = tuple[tuple[int, int, str], ...]
RELEASE: Identifiers = ((2, 0, ""),)


class Version(NamedTuple):
    major: int
    minor: int
    patch: int
    pre: Identifiers
    build: Identifiers
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def range(self) -> str:
        """The versions that cargo takes as compatible with this one: `1.x`, `0.2.x`, `0.0.3`."""
        if self.major:
            return f"{self.major}.x"
        return f"0.{self.minor}.x" if self.minor else f"0.0.{self.patch}"

    @property
    def is_pre_release(self) -> bool:
        return self.pre != RELEASE

    def is_same_release(self, other: "Version") -> bool:
        """Whether the two are equal apart from build metadata."""
        return self[:4] == other[:4]


@cache
def parse_version(text: str) -> Version:
    match = _VERSION.fullmatch(text)
    if not match:
        raise ValueError(f"`{text[:80]}` is not a version such as 1.2.3")
    major, minor, patch = (_number(part) for part in match.group(1, 2, 3))
    return Version(major, minor, patch, _pre_release(match[4]), _identifiers(match[5]), text)


def _number(text: str) -> int:
    if int(text) >= 2**64:
        raise ValueError(f"{text} is too large for a part of a version")
    return int(text)


def _identifiers(text: str | None) -> Identifiers:
    parts = text.split(".") if text else ()
    return tuple((0, len(part), part) if part.isdigit() else (1, 0, part) for part in parts)


def _pre_release(text: str | None) -> Identifiers:
    identifiers = _identifiers(text)
    if any(kind == 0 and length > 1 and part[0] == "0" for kind, length, part in identifiers):
        raise ValueError(f"the pre-release `{text}` has a number with a leading zero")
    return identifiers or RELEASE


class Comparator(NamedTuple):
    operator: str
    # One to three numbers: what is left out matches anything.
    numbers: tuple[int, ...]
    pre: Identifiers

    def matches(self, version: Version) -> bool:
        given = version[: len(self.numbers)]
        whole = len(self.numbers) == 3
        equal = given == self.numbers and version.pre == self.pre
        above = (given, version.pre) > (self.numbers, self.pre) if whole else given > self.numbers
        below = (given, version.pre) < (self.numbers, self.pre) if whole else given < self.numbers
        if self.operator in "^~":
            fixed = self._fixed_parts()
            at_least = equal or above or (self.operator == "^" and not whole and not below)
            return version[:fixed] == self.numbers[:fixed] and at_least
        return (
            (equal and "=" in self.operator)
            or (above and ">" in self.operator)
            or (below and "<" in self.operator)
        )

    def _fixed_parts(self) -> int:
        """How many leading numbers a caret or tilde keeps fixed: 1 for `^1.2`, 2 for `~1.2`."""
        if self.operator == "~":
            return min(len(self.numbers), 2)
        return next((at + 1 for at, part in enumerate(self.numbers) if part), len(self.numbers))

    def floor(self) -> tuple[int, ...]:
        return (*self.numbers, 0, 0)[:3]

    def limits(self) -> list[tuple[str, tuple[int, ...], Identifiers]]:
        """The comparator as an inclusive lower limit, an exclusive upper one, or both."""
        operator = self.operator
        fixed = self._fixed_parts() if operator in "^~" else len(self.numbers)
        past = (*self.numbers[: fixed - 1], self.numbers[fixed - 1] + 1, 0, 0)[:3]
        if self.pre != RELEASE and operator in ("=", ">", "<="):
            return [(operator, self.numbers, self.pre)]
        if operator in (">", "<="):
            return [(">=" if operator == ">" else "<", past, RELEASE)]
        if operator in (">=", "<"):
            return [(operator, self.floor(), self.pre)]
        return [(">=", self.floor(), self.pre), ("<", past, RELEASE)]


class Requirement(NamedTuple):
    comparators: tuple[Comparator, ...]
    text: str

    def __str__(self) -> str:
        return self.text

    def matches(self, version: Version) -> bool:
        return _matches(self, version)

    def means_the_same_as(self, other: "Requirement") -> bool:
        """Whether both accept the same versions, as `0.3.1`, `~0.3.1` and `>=0.3.1, <0.4` do."""
        return self.text == other.text or self._limits() == other._limits()

    def is_within(self, other: "Requirement") -> bool:
        """Whether `other` accepts every version that this requirement accepts."""
        return Requirement(self.comparators + other.comparators, "")._limits() == self._limits()

    def _limits(self) -> set[tuple[str, tuple[int, ...], Identifiers]]:
        limits = {limit for comparator in self.comparators for limit in comparator.limits()}
        lower = {limit for limit in limits if limit[0] == ">="}
        upper = {limit for limit in limits if limit[0] == "<"}
        tightest = {max(lower | {(">=", (0, 0, 0), ())}), *sorted(upper)[:1]}
        return (limits - lower - upper) | tightest

    @property
    def lower_bound(self) -> Version | None:
        """The lowest version that it accepts, such as 0.2.0 for `0.2`. None if it sets none."""
        floors = [
            ".".join(map(str, numbers))
            + ("" if pre == RELEASE else "-" + ".".join(part for _, _, part in pre))
            for comparator in self.comparators
            for operator, numbers, pre in comparator.limits()
            if operator in (">=", "=") and max(numbers) < 2**64
        ]
        return max(map(parse_version, floors), default=None)

    @property
    def only_range(self) -> str:
        """The semver-compatible range of all versions that it accepts, or "" if it spans more."""
        lowest = self.lower_bound
        uppers = [numbers for operator, numbers, _ in self._limits() if operator in "<="]
        if lowest is None or not uppers:
            return ""
        fixed = next((at + 1 for at, part in enumerate(lowest[:3]) if part), 3)
        past = Comparator("=", lowest[:3][:fixed], RELEASE).limits()[-1][1]
        return lowest.range if min(uppers) <= past else ""

    @property
    def is_pinned(self) -> bool:
        """Whether it sets an upper limit by hand: `=1.2.3`, `<2` or `>=0.5, <0.7`.

        `>=1.2, <2` is only another way to write `1.2`.
        """
        if self.text.lstrip().startswith("="):
            return True
        if all(comparator.operator not in ("<", "<=") for comparator in self.comparators):
            return False
        lowest = self.lower_bound
        return lowest is None or not self.means_the_same_as(parse_requirement(lowest.text))

    @property
    def stated_version(self) -> Version | None:
        """The lower bound, if it is spelled in full: 0.3.1 for `0.3.1`, but None for `0.3`."""
        spelled = any(
            len(comparator.numbers) == 3 and comparator.operator in ("^", "~", "=", ">=")
            for comparator in self.comparators
        )
        return self.lower_bound if spelled else None


@cache
def _matches(requirement: Requirement, version: Version) -> bool:
    comparators = requirement.comparators
    if version.pre != RELEASE and not any(
        comparator.numbers == version[:3] and comparator.pre != RELEASE
        for comparator in comparators
    ):
        return False
    return all(comparator.matches(version) for comparator in comparators)


@cache
def parse_requirement(text: str) -> Requirement:
    if text.strip(" ") in _WILDCARDS:
        return Requirement((), text)
    return Requirement(tuple(_comparator(part.strip(" "), text) for part in text.split(",")), text)


def _comparator(part: str, whole: str) -> Comparator:
    match = _COMPARATOR.fullmatch(part)
    if not match or (match[3] in _WILDCARDS and match[4]):
        raise ValueError(f"`{whole[:80]}` is not a version requirement such as 1.2 or >=1.2, <2")
    numbers = tuple(_number(n) for n in match.group(2, 3, 4) if n and n not in _WILDCARDS)
    has_wildcard = match[3] in _WILDCARDS or match[7]
    return Comparator(match[1] or ("=" if has_wildcard else "^"), numbers, _pre_release(match[5]))


def raised_requirement(
    old: Requirement, version: Version, *, excludes_older: bool = False
) -> Requirement:
    """Rewrites `old` to require `version`, keeping its operators and number of parts.

    With `excludes_older`, parts are added until older versions no longer match: `0.4` becomes
    `0.4.1`.
    """
    last = max((at + 1 for at, number in enumerate(version[:3]) if number), default=1)

    def raised(part: str) -> str:
        match = _COMPARATOR.search(part)
        if match is None:
            return part
        operator, parts = match[1], len(_comparator(match[0], part).numbers)
        # Keep the parts up to the first that is not zero, since `0` or `0.0` spans several ranges.
        fixed = next((at + 1 for at, number in enumerate(version[:3]) if number), 3)
        numbers, parts = list(version[:3]), max(parts, fixed)
        wildcard = next((each for each in match.group(3, 7) if each in _WILDCARDS), "")
        if excludes_older and operator != "<" and not wildcard:
            parts = max(parts, last)
        if operator == "<":
            numbers = [*numbers[: fixed - 1], numbers[fixed - 1] + 1, 0, 0]
        text = ".".join(map(str, numbers[:parts]))
        if operator != "<" and (parts == 3 or version.is_pre_release):
            text = version.text.partition("+")[0]
        elif wildcard:
            text += f".{wildcard}"
        head = part[: match.start(2)]
        if operator == ">":
            head = head.replace(">", ">=")
        return head + text + part[match.end() :]

    new = parse_requirement(",".join(map(raised, old.text.split(","))))
    return new if new.matches(version) else parse_requirement(version.text.partition("+")[0])
