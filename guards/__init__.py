"""Guards for Rust monorepos that hold many Cargo workspaces."""

__version__ = "0.1.0"
