"""Times `guards ffi-signatures` against tree-sitter alone, as whole processes, side by side.

    python -m benchmarks.ffi_speed REPOSITORY [--runs N]

The bare process is handed the Rust, C, C++ and CUDA files that mention `extern "C"`, and only
parses them. The guard has to find them too. The repository is not changed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import GUARDS, side_by_side
from guards.native.source import LANGUAGES
from guards.repo.worktree import WorkingTree

BARE_PARSE = """
import sys, tree_sitter, tree_sitter_cpp, tree_sitter_rust
cpp = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
rust = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
for path in sys.stdin.read().split("\\0"):
    with open(path, "rb") as file:
        (rust if path.endswith(".rs") else cpp).parse(file.read())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository", type=Path)
    parser.add_argument("--runs", type=int, default=11)
    options = parser.parse_args()

    tree = WorkingTree(options.repository)
    sources = (path for path in tree.files if path.rpartition(".")[2] in ("rs", *LANGUAGES))
    chosen = [tree.root / path for path in sources if b'extern "C"' in (tree.read(path) or b"")]
    if not chosen:
        sys.exit(f'no source file of {tree.root} mentions extern "C"')

    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "guards.toml")
        config.write_text("[[ffi-signatures]]\n")
        guard = [*GUARDS, "ffi-signatures", "--format", "json"]
        guard += ["--root", str(tree.root), "--config", str(config)]
        bare = [sys.executable, "-c", BARE_PARSE]
        ours, theirs = side_by_side(options.runs, guard, bare, given="\0".join(map(str, chosen)))

    report = json.loads(ours.stdout)
    size = sum(path.stat().st_size for path in chosen)
    print(f'{len(chosen)} files mention extern "C" ({size:,} bytes)')
    print(f"{report['guards']['ffi-signatures']}, {len(report['findings'])} findings")
    print(f"median of {options.runs}    guard   tree-sitter   ratio")
    for index, name in enumerate(("wall", "CPU")):
        one, other = ours[index], theirs[index]
        print(f"{name:<12}  {one:.3f} s       {other:.3f} s    {one / other:.2f}")


if __name__ == "__main__":
    main()
