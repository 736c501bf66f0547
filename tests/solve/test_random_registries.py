"""Over random registries, no fix adds an advisory, a yanked release or a need for a newer Rust.

GUARDS_FILTER_SEEDS sets how many registries are tried.
"""

import os
import random

import pytest

from tests.support.index import pinned_workspace
from tests.support.locks import versions

CRATES = "p", "q", "r", "s"
MINORS = range(4)
FOLDERS = "abc"
FIXES = ["align"], ["align", "--to", "majority"], ["bump"], ["bump", "p"], ["--fix"]


class World:
    """Each crate may need those after it, and a lock is a set of minor versions that fit."""

    def __init__(self, seed, registry, advisory_db):
        self.random = rng = random.Random(seed)
        self.needs, self.rust, self.yanked, self.advisories = {}, {}, set(), {}
        for place, name in enumerate(CRATES):
            for minor in MINORS:
                below = (crate for crate in CRATES[place + 1 :] if rng.random() < 0.35)
                self.needs[name, minor] = {crate: rng.randint(0, minor) for crate in below}
                self.rust[name, minor] = rng.choice([60, 60, 60, 70, 85])
                self.yanked |= {(name, minor)} if rng.random() < 0.15 else set()
                registry.publish(
                    name,
                    f"1.{minor}.0",
                    {crate: f"1.{least}" for crate, least in self.needs[name, minor].items()},
                    rust_version=f"1.{self.rust[name, minor]}",
                    yanked=(name, minor) in self.yanked,
                )
            for _ in range(rng.randint(0, 2)):
                first, last = sorted(rng.choices(MINORS, k=2))
                id_ = advisory_db.write(name, f">1.{last}.0", f"<1.{first}.0")
                self.advisories[id_] = {(name, minor) for minor in range(first, last + 1)}

    def lock(self, direct):
        least, pins = dict.fromkeys(direct, 0), {}
        for name in (crate for crate in CRATES if crate in least):
            pins[name] = self.random.randint(least[name], MINORS[-1])
            for crate, minor in self.needs[name, pins[name]].items():
                least[crate] = max(minor, least.get(crate, 0))
        return [f"{name} 1.{minor}.0" for name, minor in pins.items()]

    def faults(self, locked, rust=999, replaced=None):
        """A release may need the Rust that the one which it has replaced needs."""
        held, had = (
            {(name, int(version.split(".")[1])) for name, version in each.items()}
            for each in (locked, replaced or {})
        )
        limit = {name: max(rust, self.rust[name, minor]) for name, minor in had}
        return {
            *(id_ for id_, affected in self.advisories.items() if affected & held),
            *(("yanked", release) for release in held & self.yanked),
            *(
                ("rust", release)
                for release in held
                if self.rust[release] > limit.get(release[0], rust)
            ),
        }


@pytest.mark.parametrize("seed", range(int(os.environ.get("GUARDS_FILTER_SEEDS", "5"))))
def test_no_fix_adds_a_fault(repo, registry, advisory_db, seed):
    world = World(seed, registry, advisory_db)
    rng = world.random
    rust = {folder: rng.choice([65, 75, 90]) for folder in FOLDERS}
    for folder in FOLDERS:
        direct = dict.fromkeys(["p", *rng.sample(CRATES, 1)], "1")
        pins = world.lock(direct)
        pinned_workspace(repo, registry, folder, direct, *pins, rust_version=f"1.{rust[folder]}")
    repo.write("guards.toml", "[advisories]\n")
    start, moved = repo.snapshot(), 0
    before = {folder: versions(repo, folder) for folder in FOLDERS}
    for arguments in (*FIXES, "stale"):
        if arguments == "stale":
            repo.edit("a/Cargo.toml", 'p = "1"', f'p = "1.{rng.choice(MINORS)}"')
        result = repo.guards(*(["--fix"] if arguments == "stale" else arguments))
        assert result.status in (0, 1), result
        for path in (path for path in repo.changed_since(start) if path.endswith(".lock")):
            folder, moved = path[0], moved + 1
            now = versions(repo, folder)
            added = world.faults(now, rust[folder], before[folder]) - world.faults(before[folder])
            assert (added, repo.cargo_accepts(folder)) == (set(), True), (arguments, result)
            repo.write(path, start[path])
    assert moved or seed >= 5, "the usual seeds must show something"
