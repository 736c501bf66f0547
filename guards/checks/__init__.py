"""One module a guard. Checks only read."""
