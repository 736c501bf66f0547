"""Times `guards ffi-signatures` against tree-sitter alone, as whole processes, side by side.

    python benchmarks/ffi_speed.py REPOSITORY [--runs N]

The bare process is handed the Rust, C, C++ and CUDA files that mention `extern "C"`, and only
parses them. The guard has to find them too. The repository is not changed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))

from guards.checks.ffi_signatures.native_source import LANGUAGES  # noqa: E402
from guards.repo.worktree import WorkingTree  # noqa: E402

BARE_PARSE = """
import sys, tree_sitter, tree_sitter_cpp, tree_sitter_rust
cpp = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
rust = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
for path in sys.stdin.read().split("\\0"):
    with open(path, "rb") as file:
        (rust if path.endswith(".rs") else cpp).parse(file.read())
"""


def timed(command: list[str], given: str = "") -> tuple[float, float, str]:
    """The wall seconds, the CPU seconds of it and its children, and its output."""
    environment = os.environ | {"PYTHONPATH": str(PROJECT)}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    done = subprocess.run(command, input=given, env=environment, capture_output=True, text=True)
    wall = time.perf_counter() - wall
    if done.stderr or done.returncode > 1:
        sys.exit(done.stderr)
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, done.stdout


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
        guard = [sys.executable, "-m", "guards", "ffi-signatures", "--format", "json"]
        guard += ["--root", str(tree.root), "--config", str(config)]
        bare = [sys.executable, "-c", BARE_PARSE]
        # They take turns, so that both meet the same load. The first round warms the caches.
        rounds = [
            (timed(guard), timed(bare, "\0".join(map(str, chosen))))
            for _ in range(options.runs + 1)
        ][1:]

    report = json.loads(rounds[0][0][2])
    size = sum(path.stat().st_size for path in chosen)
    print(f'{len(chosen)} files mention extern "C" ({size:,} bytes)')
    print(f"{report['guards']['ffi-signatures']}, {len(report['findings'])} findings")
    print(f"median of {options.runs}    guard   tree-sitter   ratio")
    for index, name in enumerate(("wall", "CPU")):
        ours, theirs = (median(pair[side][index] for pair in rounds) for side in (0, 1))
        print(f"{name:<12}  {ours:.3f} s       {theirs:.3f} s    {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
