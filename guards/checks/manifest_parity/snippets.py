"""The dependency lines in Markdown that ask for an in-tree crate."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.semver import Requirement, Version, parse_requirement, raised_requirement
from guards.checks.search.excerpt import Excerpt, file_excerpt
from guards.checks.search.markdown import past_sections
from guards.checks.text_files import duplicate_symlinks
from guards.finding import Edit, Location
from guards.policy.folders import is_history, is_own_code
from guards.repo.fences import CodeBlock, code_blocks
from guards.repo.files import Reader
from guards.repo.text import TextFile

_SUFFIXES = (".md", ".markdown", ".mdx")
_QUOTED = r"""["'](?P<requirement>[^"'\n]{1,80})["']"""
# A quick search for a file that may hold a requirement at all.
_ANY_REQUIREMENT = re.compile(r"""= *["'][=^~><]* *\d""")
_ENTRY = re.compile(
    rf"""(?:^[ \t>]*(?:#[ \t]*)?|`)["']?(?P<key>[\w-]+)["']?(?P<dotted>\.version)?[ \t]*=[ \t]*"""
    rf"(?:{_QUOTED}|(?P<table>\{{[^{{}}`]{{0,2000}}\}}))",
    re.MULTILINE,
)
_HEADER = re.compile(r"^[ \t>]*\[+([^\[\]\n]+)\]+[ \t]*(?:#.*)?$", re.MULTILINE)
_DEPENDENCIES = re.compile(
    r"(?:workspace\.|target\..+\.)?(?:(?:dev|build)[-_])?dependencies(?:\.(?P<key>[\w-]+))?"
)
_VERSION = re.compile(rf"(?<![\w.-])version[ \t]*=[ \t]*{_QUOTED}")
_PACKAGE = re.compile(r"""(?<![\w.-])package[ \t]*=[ \t]*["']([\w-]+)""")
_GIT = re.compile(r"(?<![\w.-])git[ \t]*=")
_INSTRUCTION = re.compile(r"(?i)\b(?:add|cargo\.toml|depend|install)")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_LANGUAGES = ("", "toml", "text", "txt", "cargo", "ini", "rust", "ignore", "console", "sh", "bash")


class Snippet(NamedTuple):
    crate: Crate
    requirement: Requirement
    file: TextFile
    start: int

    @property
    def version(self) -> Version:
        assert self.crate.version, "only a crate with a version is documented"
        return self.crate.version

    @property
    def may_rise(self) -> bool:
        """While the tree is at a pre-release, the docs may rightly name the last release."""
        lowest = self.requirement.lower_bound
        if lowest is None or (self.version.is_pre_release and not lowest.is_pre_release):
            return False
        return lowest < self.version

    @property
    def is_left_behind(self) -> bool:
        return self.may_rise and not self.requirement.matches(self.version)

    def raised(self) -> Location:
        old = self.requirement.text
        new = raised_requirement(self.requirement, self.version).text
        return self.file.location(self.start, old, [Edit(self.start, self.start + len(old), new)])


def documented_crates(crates: Iterable[Crate]) -> dict[str, Crate]:
    """By name. Of a name that stands for two versions, nobody can tell which the docs mean."""
    by_name: dict[str, list[Crate]] = {}
    for crate in crates:
        if crate.version and crate.field("version"):
            by_name.setdefault(crate.name, []).append(crate)
    found = {}
    for name, namesakes in by_name.items():
        published = [crate for crate in namesakes if crate.field("publish") not in (False, [])]
        own = [crate for crate in published or namesakes if is_own_code(crate.folder)]
        if len({crate.version for crate in own}) == 1:
            found[name] = own[0]
    return found


def snippets_in(
    reader: Reader, selected: Iterable[str], crates: Mapping[str, Crate]
) -> Iterator[Snippet]:
    pages = (path for path in selected if path.endswith(_SUFFIXES))
    read = (reader.take(reader.files.searched_text(path)) for path in pages)
    # A NUL byte may hide the rest of the text, as in UTF-16 with no byte order mark.
    texts = (file for file in read if file and reader.take(file.nul_byte() or file))
    files = [f for f in texts if _ANY_REQUIREMENT.search(f.text) and not is_history(f.path)]
    repeats = duplicate_symlinks(reader.files, files)
    for file in (file for file in files if file.path not in repeats):
        page = file_excerpt(file)
        blocks = list(code_blocks(page.text))
        named = _requirements(page.text, blocks)
        found = [(crates[name], at) for name, at in named if name in crates]
        if not found:
            continue
        for crate, match in _of_today(page, blocks, found):
            try:
                requirement = parse_requirement(match["requirement"])
            except ValueError:
                # A placeholder, such as `x.y.z`.
                continue
            yield Snippet(crate, requirement, file, page.in_file(match.start("requirement")))


def _requirements(text: str, blocks: list[CodeBlock]) -> Iterator[tuple[str, re.Match[str]]]:
    """Each crate's name, with the match that holds the requirement."""
    padded = text + "\n\n"
    for entry in _ENTRY.finditer(text):
        block = next((b for b in blocks if b.start <= entry.start() < b.end), None)
        # Outside a fence, a table reaches only as far as its paragraph.
        start = block.start if block else text.rfind("\n\n", 0, entry.start()) + 1
        end = block.end if block else padded.find("\n\n", entry.end())
        is_inline = entry[0].startswith("`")
        if (
            is_inline
            and not block
            and not _is_instruction(text[start : entry.start()], text[entry.end() : end])
        ):
            continue
        above = [] if is_inline else list(_HEADER.finditer(text, start, entry.end()))
        header = above[-1] if above else None
        table = _DEPENDENCIES.fullmatch(header[1].strip()) if header else None
        if header and table and table["key"]:
            following = _HEADER.search(text, header.end(), end)
            span = header.end(), following.start() if following else end
            key, version = table["key"], entry if entry["key"] == "version" else None
        elif header and not table:
            continue
        elif entry["table"]:
            key, span = entry["key"], entry.span("table")
            version = _VERSION.search(text, *span)
        else:
            key, span, version = entry["key"], (0, 0), entry
        # Beside `git`, the version belongs to that commit.
        if version and version["requirement"] and not _GIT.search(text, *span):
            package = _PACKAGE.search(text, *span)
            yield package[1] if package else key, version


def _is_instruction(before: str, after: str) -> bool:
    """Whether the paragraph around an inline snippet tells the reader to depend on the crate.

    One that names another version compares releases, as in "with Rust 1.70, stay on `k = "0.12"`".
    """
    prose = _LINK_TARGET.sub("", f"{before} {after}")
    return bool(_INSTRUCTION.search(prose)) and not re.search(r"\d\.\d", prose)


def _of_today(
    page: Excerpt, blocks: list[CodeBlock], found: list[tuple[Crate, re.Match[str]]]
) -> Iterator[tuple[Crate, re.Match[str]]]:
    """Leaves out those in a block of another language, or under a heading such as "Migrating"."""
    foreign = (b for b in blocks if (b.language or "") not in _LANGUAGES)
    skipped = [*((block.start, block.end) for block in foreign), *past_sections(page.text)]
    return (each for each in found if not any(a <= each[1].start() < b for a, b in skipped))
