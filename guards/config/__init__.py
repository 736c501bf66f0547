"""Reading `guards.toml`."""

CONFIG_NAME = "guards.toml"
