"""Times `api-paths` with no rules beside a tree-sitter parse of the crates that the docs name.

python -m benchmarks.api_paths REPOSITORY...
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import GUARDS, side_by_side
from guards.checks.api_paths.check import check
from guards.checks.run import build_model
from guards.commands.project import load_config
from guards.repo import paths
from guards.repo.worktree import WorkingTree
from guards.rust.sources import Sources

_PARSE_ONLY = """
import sys, tree_sitter, tree_sitter_rust
parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
for path in sys.stdin.read().split("\\0"):
    parser.parse(open(path, "rb").read())
"""


def sources_of_named_crates(root: Path, config_file: Path) -> list[str]:
    """All the files of each library that a path in the docs starts at."""
    tree = WorkingTree(root)
    config = load_config(tree, config_file)
    folders, open_library = set(), Sources.open

    def noting(sources, source):
        if library := open_library(sources, source):
            folders.add(paths.parent(library.path))
        return library

    Sources.open = noting
    check(build_model(tree, config), config)
    Sources.open = open_library
    rust = (path for path in tree.files if path.endswith(".rs"))
    return [str(root / path) for path in rust if any(paths.is_within(path, f) for f in folders)]


def main() -> None:
    for root in (Path(each).resolve() for each in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            config = Path(scratch, "guards.toml")
            config.write_text("[[api-paths]]\n")
            files = sources_of_named_crates(root, config)
            ours = [*GUARDS, "api-paths", "--root", str(root), "--config", str(config)]
            bare = [sys.executable, "-c", _PARSE_ONLY]
            guard, parse = side_by_side(5, ours, bare, given="\0".join(files))
        print(
            f"{root.name}: {guard.seconds:.2f} s; parsing {len(files)} files:"
            f" {parse.seconds:.2f} s; ratio {guard.seconds / parse.seconds:.2f}"
        )


if __name__ == "__main__":
    main()
