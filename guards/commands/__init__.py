"""One module a command: what it does, from the request to its result."""
