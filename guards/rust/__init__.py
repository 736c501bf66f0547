"""The one reader of Rust: tree-sitter for source, and a tolerant scan for fragments in prose."""

# Its segments, without `r#`.
RustPath = tuple[str, ...]


def spell(path: RustPath) -> str:
    return "::".join(path)


def is_under(path: RustPath, prefix: RustPath) -> bool:
    return path[: len(prefix)] == prefix
