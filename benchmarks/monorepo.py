"""Monorepos to measure on: a generated one, and any one with its examples multiplied."""

import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

from tests.support.registry import Registry
from tests.support.repository import Repository

CONFIG = """
lock-parity = [{ paths = ["examples"], unique-local-crates = true }]
lock-health.require-locks = ["**"]
shared-pins = [{ crates = ["lib0", "lib1"] }]
licenses.inventory = "licenses.csv"
api-paths = [{ paths = ["**/*.md"], moved = { "lib0::Old" = "lib0::new::Old" } }]
pin-copies = [{ name = "toolchain", copies = [{ paths = ["**/*.md"], pattern = 'rust-[0-9.]+' }] }]
"""


def generate(scratch: Path, are_unlike: bool = False) -> Path:
    """Examples on a chain of libraries, locked at four dates against an offline registry.

    If they `are_unlike`, each has dependencies of its own, so that none shares a cargo call.
    """
    examples = 60 if are_unlike else 220
    os.environ["CARGO_HOME"] = str(scratch / "cargo-home")
    registry = Registry(scratch / "registry", scratch / "cargo-home")
    repo = Repository(scratch / "generated", dict(os.environ))
    rng = random.Random(0)
    crates = [f"dep{number}" for number in range(60)]
    needs = {c: rng.sample(crates[:at], min(at, 2)) for at, c in enumerate(crates)}
    shared = "\n".join(f'lib{n} = {{ path = "crates/lib{n}" }}' for n in range(2))
    head = '[workspace]\nresolver = "2"\nmembers = ["crates/*"]\n'
    repo.write("Cargo.toml", f"{head}[workspace.dependencies]\n{shared}\n")
    for n in range(6):
        lines = [f'{crate} = "1"' for crate in crates[n::6]]
        lines += [f'lib{n + 1} = {{ path = "../lib{n + 1}" }}'] * (n < 5)
        repo.package(f"crates/lib{n}", "\n".join(lines))
    page = "Build it with rust-1.85, and start from `lib0::new::Old`.\n" + "Some prose.\n" * 200
    for date in range(4):
        for crate in rng.sample(crates, 8) if date else crates:
            registry.publish(crate, f"1.{date}.0", dict.fromkeys(needs[crate], "1"))
        for number in range(date, examples, 4):
            extra = f'\n{rng.choice(crates[:20])} = "1"' * (number % 5 == 0)
            if are_unlike:
                extra = "".join(f'\n{crate} = "1"' for crate in rng.sample(crates, 5))
            repo.workspace(
                f"examples/ex{number}", f'lib0 = {{ path = "../../crates/lib0" }}{extra}'
            )
            repo.write(f"examples/ex{number}/README.md", page)
            repo.lock(f"examples/ex{number}")
    repo.lock(".")
    repo.write("licenses.csv", "Package Name,License\n" + "".join(f"{c},MIT\n" for c in crates))
    repo.write("guards.toml", CONFIG)
    return repo.root


def multiply(root: Path, workspaces: list[str], times: int) -> None:
    """Gives each workspace in the fullest folder renamed siblings, with all of its files."""
    fullest, _ = Counter(Path(folder).parent for folder in workspaces).most_common(1)[0]
    for folder in (root / w for w in workspaces if Path(w).parent == fullest and w != "."):
        manifests = (path.read_text() for path in folder.rglob("Cargo.toml"))
        names = [m[1] for text in manifests if (m := re.search(r'^name *= *"(.*)"', text, re.M))]
        own_name = re.compile(rf'^((?:name *=)? *"(?:{"|".join(map(re.escape, names))}))"', re.M)
        for number in range(1, times):
            copy = shutil.copytree(folder, f"{folder}-{number}", symlinks=True)
            # A crate that a sibling names as a dependency has to keep its name.
            for path in Path(copy).glob("Cargo.*") if len(names) == 1 else ():
                path.write_text(own_name.sub(rf'\1-{number}"', path.read_text()))
