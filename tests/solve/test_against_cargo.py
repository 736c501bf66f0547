"""Over random registries with the shapes of real ones, the fixes reach what `cargo update` reaches.

GUARDS_SOLVER_SEEDS sets how many registries are tried.
"""

import os
import random

import pytest

from tests.support.locks import versions

SEEDS = range(int(os.environ.get("GUARDS_SOLVER_SEEDS", "6")))
# A crate needs only those after it.
FAMILY = "front", "mid", "back", "core", "shared"
CRATES = "p", "q", "outer", *FAMILY, "r", "s", "t"
STEPS = 7


class World:
    """At each step a crate may publish 1.STEP.0, which needs releases that exist by then."""

    def __init__(self, seed, registry):
        self.random = rng = random.Random(seed)
        self.registry = registry
        self.published = {name: [] for name in CRATES}
        self.back_ends, self.core_starts = rng.randint(1, STEPS), rng.randint(1, STEPS)
        pairs = [(a, b) for at, a in enumerate(CRATES) for b in CRATES[at + 1 :]]
        pairs = [(a, b) for a, b in pairs if b not in FAMILY or a not in FAMILY]
        # For each dependency: the steps in which it exists, whether it is optional, and its cap.
        self.edges = {
            pair: (
                range(
                    rng.choice([0, 0, rng.randrange(STEPS)]),
                    rng.choice([STEPS, rng.randint(1, STEPS)]),
                ),
                rng.random() < 0.3,
                rng.random() < 0.25,
            )
            for pair in pairs
            if rng.random() < 0.3
        }
        self.step = 0

    def advance(self, to):
        for step in range(self.step, to):
            self.step = step
            with_family = (
                self.step in (0, self.back_ends, self.core_starts) or self.random.random() < 0.7
            )
            for name in reversed(CRATES):
                if self.is_due(name, with_family):
                    needs = self.needs_of(name)
                    optional = [crate for crate, given in needs.items() if given.get("optional")]
                    features = {"more": [f"dep:{crate}" for crate in optional]}
                    self.registry.publish(name, f"1.{self.step}.0", needs, features=features)
                    self.published[name].append(self.step)
        self.step = to

    def is_due(self, name, with_family):
        if name not in FAMILY:
            return self.step == 0 or self.random.random() < 0.6
        is_over = name == "back" and self.step >= self.back_ends
        return with_family and not is_over and not (name == "core" and self.step < self.core_starts)

    def needs_of(self, name):
        rng, step, needs = self.random, self.step, {}
        for (dependent, crate), (steps, is_optional, has_cap) in self.edges.items():
            is_gone = crate == "back" and step >= self.back_ends
            if dependent == name and step in steps and self.published[crate] and not is_gone:
                least = rng.choice(self.published[crate])
                cap = f", <1.{self.published[crate][-1] + 1}" if has_cap else ""
                features = ["more"] if rng.random() < 0.3 else []
                needs[crate] = {
                    "req": f"^1.{least}{cap}",
                    "optional": is_optional,
                    "features": features,
                }
        below = {
            "front": ["mid", *["core"] * (step >= self.core_starts)],
            "mid": ["shared", *["back"] * (step < self.back_ends)],
            "back": ["shared"],
            "core": ["shared"],
        }
        return needs | {crate: {"req": f"=1.{step}.0"} for crate in below.get(name, [])}

    def workspace(self, repo, folder):
        """Locked with what is published now. False if nothing fits."""
        rng = self.random
        direct = rng.sample([name for name in CRATES if self.published[name] and name != "back"], 3)
        features = (rng.choice(["", '"more"']) for _ in direct)
        lines = (
            f'{n} = {{ version = "1", features = [{f}] }}'
            for n, f in zip(direct, features, strict=True)
        )
        repo.workspace(folder, "\n".join(lines))
        return repo.cargo(folder, "generate-lockfile").status == 0


def minors(repo, folder):
    return {name: int(version.split(".")[1]) for name, version in versions(repo, folder).items()}


def lowered(before, after):
    return [name for name in before.keys() & after.keys() if after[name] < before[name]]


@pytest.fixture
def history(repo, registry):
    """Makes the workspaces at different times, and then lets the registry go on to its end."""

    def make(seed, folders):
        world = World(seed, registry)
        for folder in folders:
            world.advance(min(world.step + world.random.randint(1, 2), STEPS - 1))
            while not world.workspace(repo, folder):
                pass
        world.advance(STEPS)
        return world

    return make


def updated_by_cargo(repo, folder):
    lock = repo.read(f"{folder}/Cargo.lock")
    assert repo.cargo(folder, "update").status == 0
    pins = minors(repo, folder)
    repo.write(f"{folder}/Cargo.lock", lock.encode())
    return pins


def fix_to_rest(repo, folders, *arguments):
    """No pin goes down, cargo accepts each lock, and a second run changes nothing."""
    before = {folder: minors(repo, folder) for folder in folders}
    result = repo.guards(*arguments)
    assert "cannot resolve" not in result.stderr, result
    for folder in folders:
        assert (lowered(before[folder], minors(repo, folder)), repo.cargo_accepts(folder)) == (
            [],
            True,
        )
    once = repo.snapshot()
    assert (repo.guards(*arguments).status <= result.status, repo.changed_since(once)) == (True, [])
    assert "cargo did not take it" not in result.stdout + result.stderr, result
    return result


@pytest.mark.parametrize("seed", SEEDS)
def test_a_bump_of_one_lock_is_a_cargo_update(repo, history, seed):
    history(seed, "a")
    before, wanted = minors(repo, "a"), updated_by_cargo(repo, "a")
    result = fix_to_rest(repo, "a", "bump")
    # Where cargo takes a pin down to raise another, there is something to refuse.
    ours = minors(repo, "a")
    # Of two upgrades that exclude each other, either may be made.
    are_rivals = lowered(ours, wanted) and lowered(wanted, ours)
    assert ours == wanted or lowered(before, wanted) or are_rivals, result


@pytest.mark.parametrize("seed", SEEDS)
def test_the_advisories_fix_clears_what_cargo_update_clears(repo, history, advisory_db, seed):
    world = history(seed, "ab")
    patched = {name: world.random.randint(1, STEPS) for name in world.random.sample(CRATES, 4)}
    for name, minor in patched.items():
        advisory_db.write(name, f">=1.{minor}")
    repo.write("guards.toml", "[advisories]\n")

    def affected(pins):
        return {name for name, minor in pins.items() if minor < patched.get(name, 0)}

    by_cargo = {folder: (minors(repo, folder), updated_by_cargo(repo, folder)) for folder in "ab"}
    result = fix_to_rest(repo, "ab", "advisories", "--fix")
    for folder, (before, updated) in by_cargo.items():
        left = affected(minors(repo, folder))
        assert left <= affected(before), result
        # Of two fixes that exclude each other, either may be made.
        assert not affected(updated) < left or lowered(before, updated), result


@pytest.mark.parametrize("command", ["align", "bump"])
# In 39, a crate is capped by a release that is then ruled out itself.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 39}))
def test_a_group_gains_no_drift_and_what_stays_is_named(repo, history, seed, command):
    history(seed, "abc")
    before = {finding["subject"] for finding in repo.check().findings}
    result = fix_to_rest(repo, "abc", command)
    drifting = {finding["subject"] for finding in repo.check().findings}
    assert [name for name in drifting if f"{name} stays at" not in result.stderr] == [], result
    assert drifting <= before, result
