"""Reading `guards.toml`."""
