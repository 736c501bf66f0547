"""One set of rules, and the guard's work on a text without a repository around it."""

import json

from guards.checks.api_paths.rules import Rules, read_path
from guards.checks.api_paths.sites import FileSites
from guards.finding import Edit
from guards.repo.text import TextFile

MOVED = {
    "gpu::Config": "gpu::simt::Config",
    "gpu::memory": "gpu::simt::memory",
    "gpu::memory::Pool": "alloc_rt::Pool",
    "gpu::memory::Peer": "gpu::peer::Peer",
    "gpu::Stream": "gpu::Queue",
    "gpu::Event": "sync_rt::Signal",
    "gpu::graph": "gpu::graph::v1",
    "gpu::legacy::io": "gpu::fs",
    "gpu::First": "gpu::Second",
    "gpu::Second": "gpu::simt::Third",
    "gpu::Kind": "gpu::r#type::Kind",
    "old_rt": "new_rt",
}
CONFIG = "[[api-paths]]\n[api-paths.moved]\n" + "".join(
    f"{json.dumps(old)} = {json.dumps(new)}\n" for old, new in MOVED.items()
)


def sites(text, moved=MOVED, banned=None):
    rules = Rules({old: read_path(new) for old, new in moved.items()}, banned or {})
    return FileSites(TextFile("a.rs", text.encode()), rules, lambda rule: False).sites


def fixed(text, moved=MOVED):
    """A path in a comment within a tree takes a second pass."""
    for _ in range(3):
        edits = {site.outcome for site in sites(text, moved) if isinstance(site.outcome, Edit)}
        done = len(text)
        for edit in sorted(edits, reverse=True):
            if edit.end <= done:
                text, done = text[: edit.start] + edit.text + text[edit.end :], edit.start
    return text
