"""Writing a lock as cargo writes it, in any format from 1 to 4."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from guards.cargo.lock import Lock, Slot, lock_order
from guards.cargo.resolution import Node, Resolution
from guards.repo.text import TextFile
from guards.repo.toml import quote

_FIRST_TABLE = re.compile(r"^[ \t]*\[", re.MULTILINE)
_CODE_AND_COMMENT = re.compile(r"""((?:[^"'#]++|"(?:[^"\\]|\\.)*+"|'[^']*+')*+)(.*)""")


def render_lock(resolution: Resolution, lock_format: int, like: Lock | None = None) -> str:
    """The lock's text without the header comment. Edges to missing packages are left out."""
    lock_format = _format_for(resolution, lock_format)
    marker = f"version = {lock_format}\n\n" if lock_format > 2 else ""
    return marker + _body(resolution, lock_format, like)


def rewrite_lock(file: TextFile, lock: Lock, resolution: Resolution) -> bytes:
    """The file with new content, in its own format and line ends, and with its comments."""
    old = file.text.replace("\r\n", "\n")
    first_table = _FIRST_TABLE.search(old)
    start = first_table.start() if first_table else len(old)
    head = old[:start] if first_table else re.sub(r"(?m)^package *=.*", "", old).rstrip() + "\n\n"
    lock_format = _format_for(resolution, lock.format)
    if lock_format != lock.format:
        head, found = re.subn(r"(?m)^([ \t]*version[ \t]*=[ \t]*)3", r"\g<1>4", head)
        if not found:
            head += "version = 4\n\n"
    body = _body(resolution, lock_format, lock)
    if re.search(r"(?:^|[\s,\]\"'])#", old[start:]):
        body = _with_comments(body, old[start:])
    text = head + (body if old.endswith("\n") else body.rstrip("\n"))
    return file.encode(text.replace("\n", file.newline))


def _format_for(resolution: Resolution, wanted: int) -> int:
    """Returns `wanted`, or 4 if a git ref needs the escaping that only format 4 has."""
    nodes = (*resolution.nodes.values(), *resolution.unused_patches)
    references = (node.slot.source.reference for node in nodes if node.slot.source)
    return 4 if any(re.search("[+&#]|%[0-9A-Fa-f]{2}", text) for text in references) else wanted


def _body(resolution: Resolution, lock_format: int, like: Lock | None) -> str:
    nodes = sorted(resolution.nodes.values(), key=lambda node: lock_order(node.slot, node.version))
    edges = _edges(nodes, lock_format)
    root = like.root.name if like and like.root else None
    tables: list[str] = []
    for node in nodes:
        needs = tuple(edge for _, edge in sorted(edges[s] for s in node.needs if s in edges))
        replace = edges[node.replace][1] if node.replace in edges else ""
        entry = _entry(node, lock_format, needs, replace)
        if node.name == root and node.origin is None:
            tables.insert(0, f"[root]\n{entry}")
        else:
            tables.append(f"[[package]]\n{entry}")
    for node in resolution.unused_patches:
        tables.append(f"[[patch.unused]]\n{_entry(node, lock_format, (), '')}")
    metadata = dict(like.metadata) if like else {}
    if lock_format == 1:
        for node in nodes:
            if node.checksum or node.is_git:
                metadata[f"checksum {edges[node.slot][1]}"] = node.checksum or "<none>"
    if metadata:
        rows = (f"{_key(key)} = {quote(metadata[key])}\n" for key in sorted(metadata))
        tables.append("[metadata]\n" + "".join(rows))
    return "\n".join(tables) + ("\n" if lock_format == 1 and not metadata else "")


def _edges(nodes: list[Node], lock_format: int) -> dict[Slot | None, tuple[tuple[Any, ...], str]]:
    """For each slot, the sort key of an edge to it and the edge's shortest unambiguous text."""
    names = Counter(node.slot.name for node in nodes)
    releases = Counter((node.slot.name, node.version.text) for node in nodes)
    edges: dict[Slot | None, tuple[tuple[Any, ...], str]] = {}
    for node in nodes:
        name, version, origin = node.slot.name, node.version.text, node.origin
        edge = name
        if lock_format == 1 or names[name] > releases[name, version]:
            edge = f"{name} {version}"
        if origin and (lock_format == 1 or releases[name, version] > 1):
            if lock_format < 3 and origin.source[2:] == ("branch", "master"):
                origin = origin._replace(source=origin.source._replace(reference_kind=""))
            edge = f"{name} {version} ({origin.spelled(lock_format, with_commit=False)})"
        elif releases[name, version] > 1:
            edge = f"{name} {version}"
        edges[node.slot] = (name, version, origin.source.order if origin else ()), edge
    return edges


@cache
def _entry(node: Node, lock_format: int, needs: tuple[str, ...], replace: str) -> str:
    lines = [f"name = {quote(node.name)}", f'version = "{node.version}"']
    if node.origin:
        lines.append(f"source = {quote(node.origin.spelled(lock_format))}")
    if node.checksum and lock_format > 1:
        lines.append(f"checksum = {quote(node.checksum)}")
    if replace:
        lines.append(f"replace = {quote(replace)}")
    elif needs:
        lines += ["dependencies = [", *(f" {quote(edge)}," for edge in needs), "]"]
    return "\n".join(lines) + "\n"


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else quote(text)


def _with_comments(body: str, old_body: str) -> str:
    """Copies the old body's comments, which cargo would drop, to the matching new lines."""
    comments: dict[tuple[str, int, str], tuple[list[str], str]] = {}
    waiting: list[str] = []
    for anchor, code, comment in _keyed_lines(old_body):
        if not code.strip():
            waiting += [code + comment] if comment else []
        elif waiting or comment:
            comments[anchor] = waiting, (code[len(code.rstrip()) :] + comment if comment else "")
            waiting = []
    lines = []
    for anchor, code, _ in _keyed_lines(body):
        over, behind = comments.pop(anchor, ([], "")) if code.strip() else ([], "")
        lines += [*over, code + behind]
    text = "\n".join(lines)
    # A comment whose line is gone is kept all the same, at the end.
    stranded = [line for over, behind in comments.values() for line in (*over, behind.strip())]
    return text + "".join(f"{line}\n" for line in (*stranded, *waiting) if line)


def _keyed_lines(body: str) -> Iterator[tuple[tuple[str, int, str], str, str]]:
    """Yields each line as (key, code, comment). The key is stable when a version changes."""
    seen: Counter[str] = Counter()
    for table in re.split(r"\n(?=[ \t]*\[[\[a-z])", body):
        named = re.search(r"""^\s*name\s*=\s*["'](.*?)["']""", table, re.MULTILINE)
        name = named[1] if named else ""
        seen[name] += 1
        for line in table.split("\n"):
            parts = _CODE_AND_COMMENT.match(line)
            assert parts, "the pattern matches any line"
            first_word = re.split(r"""[\s=,"']""", parts[1].strip().lstrip("\"'"))[0]
            yield (name, seen[name], first_word), parts[1], parts[2]
