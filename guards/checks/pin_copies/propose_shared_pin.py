"""For `init`: the copies of a shared pin's version in docs and scaffolds."""

import re

from guards.checks.pin_copies.propose_mentions import DOCS, Found, mentions, texts_in
from guards.repo.files import Files

_SOURCES = "**/*.rs"
_PLACES = (*DOCS, "**/Cargo.toml.*", "**/Cargo.*.toml", "**/_Cargo.toml", _SOURCES)


def shared_pin_copies(files: Files, crates: list[str], version: str) -> Found:
    # Crate names hold nothing that a pattern would read as its own.
    names = crates[0] if len(crates) == 1 else f"(?:{'|'.join(crates)})"
    # As in a manifest, which Rust source may hold with its quotes escaped.
    dependency = rf'(?<![\w-]){names} *= *(?:\{{[^}}\n]*?\b(?:version|tag) *= *)?\\?"[=^~v]?'
    found = mentions(files, _PLACES, dependency + r"(\d[\w.+-]*)", version)
    interpolated = re.compile(dependency + r"\{([A-Z][A-Z0-9_]*)\}")
    constants = {
        name for file in texts_in(files, [_SOURCES]) for name in interpolated.findall(file.text)
    }
    for name in sorted(constants):
        found = found.join(mentions(files, [_SOURCES], rf'\b{name}: &[^=]*= "(\d[^"]*)"', version))
    return found
