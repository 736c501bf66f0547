"""The one reader of Rust: tree-sitter for source, and a tolerant scan for fragments in prose."""
