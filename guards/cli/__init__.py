"""The commands: the only code that prints or exits."""

# Each is a module of this package, loaded only when it is used.
COMMANDS = (
    "check",
    "align",
    "bump",
    "repin",
    "diff",
    "fetch",
    "why",
    "workspaces",
    "init",
    "explain",
    "completion",
)
