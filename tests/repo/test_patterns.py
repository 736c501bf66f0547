import pytest

from guards.repo.patterns import Patterns

FILES = ["README.md", "a/README.md", "a/b/c.rs", "a/b/d/e.md", "ab/x.md", "x/a/y.md"]


@pytest.mark.parametrize(
    ("patterns", "selected"),
    [
        (["a"], ["a/README.md", "a/b/c.rs", "a/b/d/e.md"]),
        (["./a/b/"], ["a/b/c.rs", "a/b/d/e.md"]),
        (["*.md"], ["README.md"]),
        (["a*/*.md"], ["a/README.md", "ab/x.md"]),
        (["**/*.md"], ["README.md", "a/README.md", "a/b/d/e.md", "ab/x.md", "x/a/y.md"]),
        (["a/**.md"], ["a/README.md", "a/b/d/e.md"]),
        (["**/a"], ["a/README.md", "a/b/c.rs", "a/b/d/e.md", "x/a/y.md"]),
        (["a", "!a/b", "a/b/d"], ["a/README.md", "a/b/d/e.md"]),
        (["!a", "!x"], ["README.md", "ab/x.md"]),
        (["."], FILES),
        (["**"], FILES),
        (["**/" * 200 + "nothing"], []),
    ],
)
def test_selection(patterns, selected):
    assert Patterns(patterns).select(FILES) == selected
    assert [path for path in FILES if Patterns(patterns).covers(path)] == selected
