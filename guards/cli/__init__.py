"""The commands: the only code that prints or exits."""

# Each is a module of this package, loaded only when it is used.
COMMANDS = (
    "check",
    "align",
    "bump",
    "upgrade",
    "outdated",
    "repin",
    "set-version",
    "moves",
    "diff",
    "fetch",
    "why",
    "workspaces",
    "each",
    "init",
    "explain",
    "completion",
)
