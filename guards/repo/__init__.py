"""Reads a repository's files from the disk or from git, and decodes them as text or TOML."""
