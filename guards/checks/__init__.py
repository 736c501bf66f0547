"""One folder a guard: its config and codes, its check, its fix and what `init` proposes."""
