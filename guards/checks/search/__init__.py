"""Finding what the config asks for in any file: by pattern, by key, or in a Markdown table."""
