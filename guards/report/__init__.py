"""Renders findings, fixes and lock changes as text, Markdown, JSON, annotations and SARIF."""
