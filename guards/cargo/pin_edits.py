"""Edits that give a dependency another pin, and change nothing else in its manifest."""

import re

from guards.cargo.manifest import Declaration
from guards.cargo.pin import PIN_KEYS, Pin
from guards.finding import Edit
from guards.repo import paths
from guards.repo.toml import quote
from guards.repo.toml_spans import Span

_REST_OF_PAIR = re.compile(r"[ \t]*(,?)[ \t]*(#[^\r\n]*)?(\r?\n|\Z)?")
_LATE_COMMA = re.compile(r"(?:\s++|#[^\n]*+)*+(,)")


def pin_edits(declaration: Declaration, pin: Pin) -> list[Edit]:
    """The edits that make the declaration state `pin`, keeping its other keys and its style.

    A git or path dependency gets a `version` key only if `pin` has a requirement.
    """
    document, at = declaration.document, declaration.at
    text = document.file.text
    fields = _fields(pin, declaration.folder)
    whole = document.spans.get(at)
    opener = text[whole.value_start] if whole else ""
    if whole and opener in "\"'":
        if list(fields) == ["version"]:
            return [document.replace_string(at, fields["version"])]
        pairs = ", ".join(f"{key} = {quote(value, opener)}" for key, value in fields.items())
        return [Edit(whole.value_start, whole.value_end, f"{{ {pairs} }}")]

    written = document.value(at)
    old = {key: document.spans[(*at, key)] for key in written if key in PIN_KEYS}
    path = written.get("path") if "path" in fields else None
    if path and paths.resolve(declaration.folder, path) == pin.folder:
        fields["path"] = path
    quotes = text[next(iter(old.values())).value_start]
    # A one-line table that would be left with only `version` becomes a plain string.
    has_only_pin_keys = len(old) == len(written)
    becomes_bare = has_only_pin_keys and list(fields) == ["version"] and list(old) != ["version"]
    is_one_line = whole and "\n" not in text[whole.value_start : whole.value_end]
    if whole and opener == "{" and becomes_bare and is_one_line:
        return [Edit(whole.value_start, whole.value_end, quote(fields["version"], quotes))]

    kept = [key for key in old if key in fields]
    edits = [document.replace_string((*at, k), fields[k]) for k in kept if written[k] != fields[k]]
    spare = [key for key in old if key not in fields]
    new = [key for key in fields if key not in old]
    last = old[kept[-1]] if kept else None
    while spare and new:
        key, last = new.pop(0), old[spare.pop(0)]
        edits.append(
            Edit(last.name_start, last.value_end, _pair_styled_like(text, last, key, fields[key]))
        )
    is_inline = any(text[span.value_start] == "{" for span in _enclosing(declaration))
    if new and last:
        pairs_text = [_pair_styled_like(text, last, key, fields[key]) for key in new]
        edits.append(_insertion(text, last, pairs_text, is_inline, document.file.newline))
    return edits + _removals(text, [old[key] for key in spare], is_inline)


def removal_edits(declaration: Declaration) -> list[Edit]:
    """Edits that take the whole entry out of its manifest."""
    document, at = declaration.document, declaration.at
    text = document.file.text
    whole = document.spans.get(at)
    if whole and text[whole.value_start] != "[":
        spans = [whole]
    else:
        spans = [*filter(None, [whole]), *(document.spans[(*at, k)] for k in document.value(at))]
    is_inline = any(text[s.value_start] == "{" for s in _enclosing(declaration) if s != whole)
    return _removals(text, spans, is_inline)


def _fields(pin: Pin, folder: str) -> dict[str, str]:
    fields = {}
    if pin.form == "path":
        fields["path"] = paths.relative(pin.folder, folder)
    elif pin.form == "git" and pin.source:
        fields["git"] = pin.url
        if pin.source.reference_kind:
            fields[pin.source.reference_kind] = pin.source.reference
    if pin.requirement:
        fields["version"] = pin.requirement.text
    if pin.registry:
        fields["registry"] = pin.registry
    elif pin.form == "registry" and pin.url:
        fields["registry-index"] = pin.url
    return fields


def _enclosing(declaration: Declaration) -> list[Span]:
    spans, at = declaration.document.spans, declaration.at
    return [spans[at[:length]] for length in range(1, len(at) + 1) if at[:length] in spans]


def _pair_styled_like(text: str, like: Span, key: str, value: str) -> str:
    """Writes `key = value` with the spacing and quotes of `like`. An aligned `=` stays so."""
    gap, _, after = text[like.name_end : like.value_start].partition("=")
    width = like.name_end - like.name_start + len(gap)
    name = f"{key} ".ljust(width) if len(gap) > 1 else key + gap
    return f"{name}={after}{quote(value, text[like.value_start])}"


def _insertion(text: str, after: Span, pairs: list[str], is_inline: bool, newline: str) -> Edit:
    dotted = text[after.start : after.name_start]
    if is_inline:
        return Edit(after.value_end, after.value_end, "".join(f", {dotted}{p}" for p in pairs))
    rest = _REST_OF_PAIR.match(text, after.value_end)
    assert rest is not None
    line_end = rest.start(3)
    indent = text[text.rfind("\n", 0, after.start) + 1 : after.start]
    return Edit(line_end, line_end, "".join(f"{newline}{indent}{dotted}{p}" for p in pairs))


def _removals(text: str, spans: list[Span], is_inline: bool) -> list[Edit]:
    cuts: list[tuple[int, int]] = []
    for span in sorted(spans):
        rest = _REST_OF_PAIR.match(text, span.value_end)
        assert rest is not None
        comma, comment, line_end = rest.groups()
        line_start = text.rfind("\n", 0, span.start) + 1
        start, end = span.start, rest.start(2) if comment else rest.end()
        if line_end is not None and not comment:
            # Remove the whole line, unless something precedes the pair on it.
            is_alone = not text[line_start:start].strip()
            start, end = (line_start, end) if is_alone else (start, rest.start(3))
        if is_inline and not comma:
            if late := _LATE_COMMA.match(text, span.value_end):
                cuts.append(late.span(1))
            else:
                start, end = _with_comma_before(text, cuts, span, (start, end))
        cuts.append((start, end))
    return [Edit(start, end, "") for start, end in _merge_overlapping(cuts)]


def _with_comma_before(
    text: str, cuts: list[tuple[int, int]], last: Span, cut: tuple[int, int]
) -> tuple[int, int]:
    """Extends the cut of an inline table's last pair, since TOML 1.0 allows no trailing comma."""
    start = last.start
    for earlier_start, earlier_end in reversed(cuts):
        start = earlier_start if earlier_end == start else start
    before = text[:start].rstrip(" \t")
    return (len(before) - 1, last.value_end) if before.endswith(",") else cut


def _merge_overlapping(cuts: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(cuts):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
