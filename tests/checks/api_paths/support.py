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
# The crates after those moves.
CRATES = {
    "gpu": """
        pub struct Context; pub struct Config1D; pub struct Queue;
        pub mod simt {
            pub struct Grid; pub struct Config; pub struct Third;
            pub mod memory { pub struct Buffer; pub struct Inside; }
        }
        pub mod peer { pub struct Peer; }
        pub mod graph { pub mod v1 { pub struct Node; pub struct Edge; pub struct Inside; } }
        pub mod fs { pub struct File; pub struct Inside; }
        pub mod r#type { pub struct Kind; }
    """,
    "alloc_rt": "pub struct Pool; pub mod gpu { pub struct Stream; }",
    "sync_rt": "pub struct Signal;",
    "new_rt": "pub struct Task;",
}


def side(case, index):
    """The text before (0) or after (1) each `«old|new»`."""
    first, *rest = case.split("«")
    pairs = (piece.split("»") for piece in rest)
    return first + "".join(change.split("|")[index] + same for change, same in pairs)


def read(text, moved=MOVED, banned=None, path="a.rs"):
    rules = Rules({old: read_path(new) for old, new in moved.items()}, banned or {})
    return FileSites(TextFile(path, text.encode()), rules, lambda rule: False)


def sites(text, moved=MOVED, banned=None):
    return read(text, moved, banned).sites


def fixed(text, moved=MOVED):
    """A path in a comment within a tree takes a second pass."""
    for _ in range(3):
        edits = {site.outcome for site in sites(text, moved) if isinstance(site.outcome, Edit)}
        done = len(text)
        for edit in sorted(edits, reverse=True):
            if edit.end <= done:
                text, done = text[: edit.start] + edit.text + text[edit.end :], edit.start
    return text
