"""SPDX license expressions, with the leniency that cargo and cargo-deny have for old crates."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from guards.words import did_you_mean

MAX_NESTING = 50
MAX_LENGTH = 10_000
_MAX_TERMS_COMPARED = 12

# Most inventories use only these, which saves importing the whole SPDX list.
COMMON_LICENSES = (
    *("0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "ISC"),
    *("GPL-2.0-only", "GPL-3.0-only", "LGPL-2.1-or-later", "LGPL-3.0-or-later", "MIT", "MIT-0"),
    *("MPL-2.0", "OpenSSL", "Unicode-3.0", "Unicode-DFS-2016", "Unlicense", "Zlib"),
)
# cargo-deny knows these too, though the SPDX list does not have them.
_UNLISTED = (
    "NOASSERTION",
    *(f"GFDL-1.{minor}-{no}invariants" for minor in "123" for no in ("", "no-")),
)
_COMMON = {name.lower(): name for name in (*COMMON_LICENSES, *_UNLISTED)}
_TOKEN = re.compile(r"[()/]|[^\s()/]+")
_REFERENCE = r"(?i)(?:DocumentRef-[a-z0-9.-]+:)?{}Ref-[a-z0-9.-]+"
_GNU = ("AGPL-", "GFDL-", "GPL-", "LGPL-")
_OPERATORS = ("AND", "OR", "WITH", "/", ")")


class Term(NamedTuple):
    license: str
    or_later: bool = False
    exception: str = ""

    def __str__(self) -> str:
        exception = f" WITH {self.exception}" if self.exception else ""
        return f"{self.license}{'+' if self.or_later else ''}{exception}"

    def is_met_by(self, allowed: "Term") -> bool:
        if self.exception != allowed.exception:
            return False
        if self.license == allowed.license or not self.or_later:
            return self.license == allowed.license
        ours, theirs = self.license.split("-"), allowed.license.split("-")
        return len(ours) == len(theirs) and all(
            own == other or (not (own + other).strip(".0123456789") and other > own)
            for own, other in zip(ours, theirs, strict=True)
        )


class Compound(NamedTuple):
    needs_all: bool
    parts: tuple["Term | Compound", ...]


Expression = Term | Compound


@cache
def parse_expression(text: str) -> Expression:
    """Parse an SPDX expression. Raises ValueError with the cause."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    tokens = _TOKEN.findall(text)[::-1]
    expression = _alternatives(tokens, 0)
    if tokens:
        raise _unexpected(tokens[-1], "AND or OR")
    return expression


def holds(expression: Expression, is_met: Callable[[Term], bool]) -> bool:
    if isinstance(expression, Term):
        return is_met(expression)
    verdicts = (holds(part, is_met) for part in expression.parts)
    return all(verdicts) if expression.needs_all else any(verdicts)


def unmet(expression: Expression, allowed: Collection[Term]) -> list[Term]:
    """Return the terms that keep `allowed` from satisfying the expression, or none if it does."""
    if isinstance(expression, Term):
        return [] if any(map(expression.is_met_by, allowed)) else [expression]
    blamed = [unmet(part, allowed) for part in expression.parts]
    if not expression.needs_all and not all(blamed):
        return []
    return list(dict.fromkeys(term for part in blamed for term in part))


def terms(expression: Expression) -> Iterator[Term]:
    if isinstance(expression, Term):
        yield expression
    else:
        for part in expression.parts:
            yield from terms(part)


def implies(stated: Expression, required: Expression) -> bool:
    """Whether each way to meet `stated` meets `required` too, as `MIT` does `MIT OR Zlib`."""
    names = list({*terms(stated), *terms(required)})
    if len(names) > _MAX_TERMS_COMPARED:
        return stated == required
    for choice in range(2 ** len(names)):
        is_met = {term for bit, term in enumerate(names) if choice >> bit & 1}.__contains__
        if holds(stated, is_met) and not holds(required, is_met):
            return False
    return True


def _alternatives(tokens: list[str], depth: int) -> Expression:
    options = []
    while True:
        needed = [_operand(tokens, depth)]
        while _take(tokens, "AND"):
            needed.append(_operand(tokens, depth))
        options.append(Compound(True, tuple(needed)) if needed[1:] else needed[0])
        if not _take(tokens, "OR", "/"):
            return Compound(False, tuple(options)) if options[1:] else options[0]


def _operand(tokens: list[str], depth: int) -> Expression:
    if _take(tokens, "("):
        if depth == MAX_NESTING:
            raise ValueError(f"parentheses are nested more than {MAX_NESTING} deep")
        inner = _alternatives(tokens, depth + 1)
        if not _take(tokens, ")"):
            raise _unexpected(tokens[-1] if tokens else "", "`)`")
        return inner
    term = _term(_word(tokens, "a license"))
    if _take(tokens, "WITH"):
        return term._replace(exception=_exception(_word(tokens, "an exception")))
    return term


def _take(tokens: list[str], *wanted: str) -> bool:
    return bool(tokens and tokens[-1].upper() in wanted and tokens.pop())


def _word(tokens: list[str], wanted: str) -> str:
    if not tokens or tokens[-1].upper() in (*_OPERATORS, "("):
        raise _unexpected(tokens[-1] if tokens else "", wanted)
    return tokens.pop()


def _unexpected(token: str, wanted: str) -> ValueError:
    return ValueError(f"expected {wanted} " + (f"before `{token[:80]}`" if token else "at the end"))


def _term(word: str) -> Term:
    if (
        word.isascii()
        and "ref-" in word.lower()
        and re.fullmatch(_REFERENCE.format("License"), word)
    ):
        return Term(word)
    bare = word.removesuffix("+")
    name = _COMMON.get(bare.lower()) or _canonical_id(bare, "")
    if name and bare != word and name.startswith(_GNU):
        # The GNU licenses have identifiers of their own for "or later".
        name = _canonical_id(name.removesuffix("-only") + "-or-later", "")
        bare = word
    if not name:
        hint = did_you_mean(word, COMMON_LICENSES, cutoff=0.7)
        raise ValueError(f"`{word[:80]}` is no SPDX license identifier{hint}")
    return Term(name, or_later=bare != word)


def _exception(word: str) -> str:
    if word == "LLVM-exception" or re.fullmatch(_REFERENCE.format("Addition"), word):
        return word
    if name := _canonical_id(word, "MIT WITH "):
        return name
    raise ValueError(f"`{word[:80]}` is no SPDX exception identifier")


@cache
def _canonical_id(word: str, context: str) -> str | None:
    """Return the SPDX list's spelling. For an exception, `context` is `MIT WITH `."""
    if not re.fullmatch(r"[A-Za-z0-9.-]+", word) or word.lower().startswith("licenseref-"):
        return None
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

    try:
        return canonicalize_license_expression(context + word).removeprefix(context)
    except InvalidLicenseExpression:
        return None
