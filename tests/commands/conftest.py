import pytest


@pytest.fixture
def two(registry, pin):
    """`two("ab", 0, 1)` locks k at 1.0.0 and n at 1.1.0."""
    for name in "kn":
        registry.publish(name, "1.0.0 1.1.0 1.2.0")
    return lambda folders, k, n: pin(folders, {"k": "1", "n": "1"}, f"k 1.{k}.0", f"n 1.{n}.0")
