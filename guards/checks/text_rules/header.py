"""A header as a comment of a file's language, and its place in the file."""

import re
from typing import NamedTuple

from guards.checks.search.excerpt import whole
from guards.finding import Edit
from guards.repo import paths
from guards.repo.text import TextFile

LICENSE_WORDS = r"(?i)SPDX-|copyright|©|\blicen[sc]e"
_NOTICE = (
    r"(?i)SPDX-(?:License|File)|^\W*copyright\b|©|\(c\) *\d{4}|licen[sc]ed under|public domain"
    r"|subject to the terms|is free software|permission is hereby"
    # With a colon and no comment mark, the word may be a field of a struct.
    r"|^\W*(?:\S+ )?licen[sc]e(?:\W*$|:(?!.*[,;]$))|^\s*[^\w\s]+\s*licen[sc]e:"
)
_TOP_LINES = 30
# A template's first action may have to stay first, or may take the line break before it.
_LEADING_ACTION = r"\s*+(?:\{[%#]|\{\{[-~]|<%[-_])"
_DECLARED_ENCODING = r"(?i)(?:coding|charset)[:= ]\s*+[\"']?+(?!utf-?(?:8|16))\w"


class Comment(NamedTuple):
    before_each_line: str
    opener: str = ""
    closer: str = ""
    # What would end it early.
    unsafe: str = "\0"
    # A pattern for what works only at the top of such a file.
    stays_first: str = ""


# A Python or Ruby coding line, cloud-init's or zsh's mark, and a Dockerfile's directives.
_HASH = Comment(
    "#",
    stays_first=r"(?:#.*+\n)??#.*coding[:=].*+\n|#(?:cloud-config|compdef|autoload).*+\n"
    r"|(?:# *(?i:syntax|escape|check) *=.*+\n)++",
)
_FRONT_MATTER = r"(---++|\+\+\+).*+\n(?:.*+\n)*?\1[ \t]*+\n"
# A cargo script's front matter may follow blank lines. So may a shader's version.
_SLASHES = Comment("//", stays_first=rf"\s*+(?:{_FRONT_MATTER}|#[ \t]*+version\b.*+\n)")
_MARKUP = Comment(
    " ", "<!--", "-->", "--", rf"<(?:\?xml|(?i:!doctype))[^>\[]*+>(?:[ \t]*+\n)?|{_FRONT_MATTER}"
)
_SUFFIXES = {
    _SLASHES: "rs c h cc cpp cxx hh hpp hxx cu cuh hip ptx metal wgsl glsl hlsl go java kt cs "
    "swift js mjs cjs jsx ts tsx scss proto wit ron zig td mlir",
    _HASH: "py pyi sh bash zsh fish ps1 rb pl nix toml yml yaml cmake mk just bzl bazel tf "
    "dockerfile",
    Comment(";"): "ll",
    Comment(";;"): "wat wast",
    Comment("--"): "sql lua hs",
    Comment(" *", "/*", " */", "*/", r"@charset .*+\n"): "css ld",
    _MARKUP: "html htm md xml svg vue svelte",
}
COMMENTS = {suffix: comment for comment, each in _SUFFIXES.items() for suffix in each.split()}
_HASH_NAME = r"(?:docker|container|just|make)file(?:\.(?!json$).*)?|cmakelists\.txt"
_HASH_SHEBANG = r"#!.*\b(?:(?:ba|da|z|fi)?sh|python[\d.]*|perl|ruby)\b"
# In Rust, `#![` opens an attribute.
_SHEBANG = r"#!(?!\s*\[).*+\n"


def header_lines(header: str) -> list[str]:
    return [line.rstrip() for line in header.strip().splitlines()]


def comment_of(file: TextFile) -> Comment | None:
    name = paths.base_name(file.path).lower()
    if file.text.startswith("<?xml"):
        return _MARKUP
    if comment := COMMENTS.get(name.rpartition(".")[2] if "." in name else ""):
        return comment
    return _HASH if re.fullmatch(_HASH_NAME, name) or re.match(_HASH_SHEBANG, file.text) else None


def header_edit(file: TextFile, header: str) -> Edit | str:
    """The edit that adds the header, or why there is none."""
    comment, lines, text = comment_of(file), header_lines(header), whole(file)
    if comment is None:
        return "the file's comment syntax is not known"
    if comment.unsafe in header:
        return f"a comment of this kind can't hold the header's `{comment.unsafe}`"
    if file.newline == "\r":
        return "its lines end in CR alone, which may not end a comment; save it with LF or CRLF"
    top = [line[:500].rstrip() for line in text.text.split("\n", _TOP_LINES)[:_TOP_LINES]]
    # A second header could state a license that the file is not under.
    has_notice = re.search(LICENSE_WORDS, header) and any(re.search(_NOTICE, line) for line in top)
    if has_notice or any(each.endswith(line) for each in top for line in lines if len(line) > 8):
        return "there is another header, or a part of this one; correct it by hand"

    first = re.match(f"(?:{_SHEBANG})?(?:{comment.stays_first})?", text.text + "\n")
    at = min(first.end() if first else 0, len(text.text))
    if re.compile(_LEADING_ACTION).match(text.text, at):
        return (
            "the file is a template that starts with an action, which a header in front may break"
        )
    is_legacy = file.stray_byte() is not None or re.search(_DECLARED_ENCODING, text.text[:at])
    if is_legacy and not header.isascii():
        return "the header is not ASCII, and the file is not UTF-8"
    body = (f"{comment.before_each_line} {line}".rstrip() for line in lines)
    block = [comment.opener, *body, comment.closer] if comment.opener else list(body)
    lead = "\n" if at and text.text[at - 1] != "\n" else ""
    gap = "\n" if text.text[at : at + 1] not in ("", "\n") else ""
    added = lead + "\n".join(block) + "\n" + gap
    return Edit(text.in_file(at), text.in_file(at), added.replace("\n", file.newline))
