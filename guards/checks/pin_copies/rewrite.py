"""The edit that gives a copy another value, or the reason why there is none."""

import re

from guards.checks.pin_copies.copies import Copy, Scalar, Scalars, as_number
from guards.checks.search.pattern import value_span
from guards.checks.text_files import BEHIND_LINK
from guards.errors import Unreadable
from guards.finding import Edit
from guards.repo.toml import quote
from guards.repo.tree import Tree

# How many characters around a match are kept when its pattern is tried on the new value.
_PATTERN_CONTEXT = 500
_VARIABLE = r"\$[\w{(]|\{\{"

# How many characters around a copy are searched for a digest.
_DIGEST_CONTEXT = 1000
# `rust:1.89-slim@sha256:...`
_REST_OF_IMAGE = r"[\w.:/${}-]*+@sha(?:256|512):"
# `uses: owner/action@<commit>  # v1.89`
_COMMIT_AND_COMMENT = r"""\b[0-9a-f]{40}["']?[ \t]+#[^\n]*\Z"""
# `digest: sha256:...` or `sha256 = "..."`, as a key beside the version's.
_DIGEST_KEY = r"""(?i)["']?(?:digest|sha256|sha512|hash|checksum)["']? *[:=] *\S*[\w+/]{40}"""
_ASSIGNMENT = r"""(\w+)[=:][ "']*[\w.:/-]*\Z"""


def rewrite(copy: Copy, value: str, scalars: Scalars, tree: Tree) -> Edit | str:
    if tree.is_link(copy.file.path):
        return BEHIND_LINK
    if copy.node and copy.node.is_alias:
        return "the value comes through a YAML alias; change its anchor, or add that to `copies`"
    if re.search(_VARIABLE, copy.value) and not re.search(_VARIABLE, value):
        return "the copy is a variable, not a value"
    if _is_tied_to_digest(copy):
        return "a digest or commit beside the value decides what is used; change both"
    if lost := _why_unmatched(copy, value):
        return lost
    plain = Edit(copy.start, copy.end, value.replace("\n", copy.file.newline))
    scalar = scalars.around(copy)
    if isinstance(scalar, Unreadable):
        if as_number(value) != value and not copy.follows_quote:
            return f"`{value}` may need quotes, but the text around it can't be parsed"
        return plain
    if scalar is None:
        return plain
    first, last = scalar.inside
    if not first <= copy.start <= copy.end <= last:
        return _over_quotes(scalar, copy, plain)
    opener = copy.file.text[scalar.start]
    if opener in "|>":
        fits = value.isprintable() and (copy.node is None or copy.is_verbatim)
        return plain if fits else "the value is spread over a YAML block"
    return (_in_quotes if opener in "\"'" else _without_quotes)(scalar, copy, plain)


def _over_quotes(scalar: Scalar, copy: Copy, plain: Edit) -> Edit | str:
    """For a pattern such as `channel = (.*)`, whose value has the string's quotes in it."""
    text = copy.file.text
    new = text[scalar.start : copy.start] + plain.text + text[copy.end : scalar.end]
    is_quoted = len(new) > 1 and new[0] == new[-1] and new[0] in "\"'"
    if is_quoted or scalar.may_stay_bare(quote(copy.value), new):
        return plain
    return f"the pattern takes the quotes too, and `{plain.text}` needs them; narrow it"


def _in_quotes(scalar: Scalar, copy: Copy, plain: Edit) -> Edit | str:
    text, value = copy.file.text, plain.text
    opener, first = text[scalar.start], scalar.inside[0]
    if copy.node is None:
        # A pattern reads and writes the text as it is spelled.
        is_closed = opener in value.replace("\\" + opener, "") and scalar.start + 1 == first
        return f"`{value}` would end the string that it stands in" if is_closed else plain
    if copy.is_verbatim and value.isprintable() and not {*value} & {*"\"'\\"}:
        return plain
    old = copy.node.value or ""
    start, end = value_span(copy.match) if copy.match else (0, len(old))
    return Edit(scalar.start, scalar.end, quote(old[:start] + value + old[end:], like=opener))


def _without_quotes(scalar: Scalar, copy: Copy, plain: Edit) -> Edit | str:
    """A string stays a string, and a number must read back as it is spelled."""
    text = copy.file.text
    head, tail = text[scalar.start : copy.start], text[copy.end : scalar.end]
    whole = head + plain.text + tail
    if copy.is_verbatim and scalar.may_stay_bare(head + copy.value + tail, whole):
        return plain
    if scalar.format != "yaml" or "\n" in whole or not copy.is_verbatim:
        return f"`{whole}` can't stand without quotes"
    quoted = quote(whole)
    if not copy.node and (
        quoted[1:-1] != whole or _why_unmatched(copy, plain.text, (len(head), len(tail)))
    ):
        return f"`{whole}` needs quotes in YAML, and the pattern would not match them; widen it"
    return Edit(scalar.start, scalar.end, quoted)


def _why_unmatched(copy: Copy, value: str, quoted: tuple[int, int] | None = None) -> str:
    """Return a refusal if the pattern would not find the new value again, or else "".

    `quoted` is how many characters before and after the value go into new quotes with it.
    """
    pattern, match = copy.pattern, copy.match
    if pattern is None or match is None:
        return ""
    start, end = value_span(match)
    first = max(0, match.start() - _PATTERN_CONTEXT)
    head, tail = match.string[first:start], match.string[end : match.end() + _PATTERN_CONTEXT]
    if quoted:
        opens, closes = len(head) - quoted[0], quoted[1]
        head, tail = f'{head[:opens]}"{head[opens:]}', f'{tail[:closes]}"{tail[closes:]}'
    # A match that starts within the quotes has moved on by one.
    offset = match.start() - first
    starts = [offset, offset + 1] if quoted else [offset]
    for at in starts:
        again = pattern.match(head + value + tail, at, copy.file.path)
        if again and value_span(again) == (len(head), len(head) + len(value)):
            return ""
    return f"the pattern `{pattern.text}` would not match `{value}`; widen it"


def _is_tied_to_digest(copy: Copy) -> bool:
    text = copy.file.text
    *above, before = text[max(0, copy.start - _DIGEST_CONTEXT) : copy.start].split("\n")
    after, *below = text[copy.end : copy.end + _DIGEST_CONTEXT].split("\n")
    if re.match(_REST_OF_IMAGE, after) or re.search(_COMMIT_AND_COMMENT, before):
        return True
    # `ARG RUST=1.89`, and later `FROM rust:${RUST}@sha256:...`
    variable = re.search(_ASSIGNMENT, before) if "@sha" in text else None
    if variable and re.search(rf"\$\{{?{variable[1]}\b{_REST_OF_IMAGE}", text):
        return True
    # The digest follows the key that it belongs to, on the same line or within two.
    indent = re.sub(r"(?s)[^ \t-].*", "", before).replace("-", " ")
    siblings = [after.lstrip("\"',; ")]
    for line in below[:2]:
        if not line.startswith(indent) or not line.strip():
            break
        siblings.append(line[len(indent) :])
    siblings += [line[len(indent) :] for line in above[-1:] if line.startswith(indent + "digest")]
    return any(re.match(_DIGEST_KEY, line) for line in siblings)
