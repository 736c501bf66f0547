"""Real git repositories, a real offline registry and the real command, for tests to build on."""
