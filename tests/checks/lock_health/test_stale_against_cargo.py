"""Mutates generated workspaces, and compares `lock-health/stale` with `cargo update --locked`."""

import copy
import json
import os
import random

import pytest

from tests.support.in_process import findings

SEEDS = int(os.environ.get("GUARDS_STALE_SEEDS", "8"))
LOCAL = ["ex", "ex/member", "first", "second", "third"]
REQUIREMENTS = ["1", "1.1", "=1.0.0", "~1.0", "2", ">=1, <3"]
TABLES = [
    "dependencies",
    "dev-dependencies",
    "build-dependencies",
    "target.'cfg(unix)'.dependencies",
]


def name_of(folder):
    return folder.rpartition("/")[2]


class World:
    """The manifests as data. A crate depends only on those after it in LOCAL."""

    def __init__(self, rng, git_url):
        self.rng, self.git_url = rng, git_url
        self.crates = {f: {"version": "0.1.0", "needs": {}, "features": {"on": []}} for f in LOCAL}
        self.patch = None
        self.has_member = True

    def _dependency(self, fits=lambda need: True):
        found = [(f, k) for f in LOCAL for k, need in self.crates[f]["needs"].items() if fits(need)]
        folder, key = self.rng.choice(found) if found else (None, None)
        return folder, key, self.crates[folder]["needs"][key] if found else {}

    def add(self):
        rng, folder = self.rng, self.rng.choice(LOCAL)
        later = LOCAL[max(LOCAL.index(folder) + 1, 2) :]
        need = {"table": rng.choice(TABLES), "optional": rng.random() < 0.4}
        if later and rng.random() < 0.5:
            key = rng.choice(later)
            need["path"] = os.path.relpath(key, folder).replace(os.sep, "/")
        elif rng.random() < 0.15:
            key = "g"
            need |= {"git": self.git_url, "branch": "main"}
        else:
            key = rng.choice(["k", "j", "top"])
            need["version"] = rng.choice(REQUIREMENTS)
        self.crates[folder]["needs"][key] = need

    def remove(self):
        folder, key, _ = self._dependency()
        if folder:
            del self.crates[folder]["needs"][key]

    def requirement(self):
        self._dependency(lambda need: "version" in need)[2]["version"] = self.rng.choice(
            REQUIREMENTS
        )

    def git_ref(self):
        self._dependency(lambda need: "git" in need)[2]["branch"] = self.rng.choice(
            ["main", "next"]
        )

    def kind(self):
        self._dependency()[2]["table"] = self.rng.choice(TABLES)

    def optional(self):
        need = self._dependency()[2]
        need["optional"] = not need.get("optional")

    def path_feature(self):
        need = self._dependency(lambda need: "path" in need)[2]
        need["features"] = self.rng.choice([[], ["on"]])
        need["default-features"] = self.rng.random() < 0.5

    def registry_feature(self):
        need = self._dependency(lambda need: "version" in need)[2]
        need["features"] = [] if need.get("features") else ["on"]

    def feature_table(self):
        folder, key, need = self._dependency(lambda need: need["optional"] or "path" in need)
        if folder:
            forms = ["dep:{}", "{}/on", "{}?/on"] if "path" in need else ["dep:{}"]
            self.crates[folder]["features"][self.rng.choice(["on", "default"])] = [
                (key, self.rng.choice(forms))
            ]

    def version(self):
        self.crates[self.rng.choice(LOCAL)]["version"] = f"0.{self.rng.randrange(3)}.0"

    def patching(self):
        self.patch = self.rng.choice([None, "1.0.0", "1.1.0", "3.0.0"])

    def membership(self):
        self.has_member = not self.has_member

    def write(self, repo):
        repo.package("fork", name="k", version=self.patch or "1.0.0", more="[features]\non = []")
        for folder, crate in self.crates.items():
            lines, optional = [], set()
            for key, need in crate["needs"].items():
                fields = need | {"optional": need["optional"] and "dev" not in need["table"]}
                lines.append(f"[{fields.pop('table')}.{key}]")
                lines += [f"{name} = {json.dumps(value)}" for name, value in fields.items()]
                optional |= {key} if fields["optional"] else set()
            lines.append("[features]")
            for name, values in crate["features"].items():
                valid = [
                    form.format(key)
                    for key, form in values
                    if key in optional
                    or (form == "{}/on" and "path" in crate["needs"].get(key, ()))
                ]
                lines.append(f"{name} = {json.dumps(valid)}")
            if folder == "ex":
                lines += [
                    "[workspace]",
                    'members = ["member"]' if self.has_member else 'exclude = ["member"]',
                ]
                lines += ['[patch.crates-io]\nk = { path = "../fork" }'] * bool(self.patch)
            repo.package(folder, version=crate["version"], more="\n".join(lines))


MUTATIONS = [
    *("add", "add", "remove", "remove", "requirement", "git_ref", "kind", "optional"),
    *("path_feature", "registry_feature", "feature_table", "version", "patching", "membership"),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_false_alarm_and_only_documented_misses(repo, registry, upstream, seed):
    registry.publish("leaf", "1.0.0")
    for name, needs in {"k": {}, "j": {}, "top": {"k": "1"}}.items():
        needs = needs | {"leaf": {"req": "1", "optional": True}}
        registry.publish(name, "1.0.0 1.1.0 2.0.0", needs, features={"on": ["leaf"]})
    remote = upstream({"g": 'j = "1"'})
    remote.repository.git("branch", "next")
    rng = random.Random(seed)
    world = World(rng, remote.url)
    world.write(repo)
    repo.lock("ex")
    verdicts, judged = set(), None
    for step in range(40):
        last_good = copy.deepcopy((world.crates, world.patch, world.has_member))
        mutation = "add" if step < 12 else rng.choice(MUTATIONS)
        getattr(world, mutation)()
        if (world.crates, world.patch, world.has_member) == judged:
            continue
        judged = copy.deepcopy((world.crates, world.patch, world.has_member))
        world.write(repo)
        found = findings(repo, "lock-health")
        stale = [f.message for f in found if f.code != "lock-health/leftover"]
        old_lock = repo.read("ex/Cargo.lock")
        is_fresh = repo.cargo_accepts("ex")
        if not is_fresh and repo.cargo("ex", "update", "--workspace").status:
            # The requirements contradict each other, and no lock could fit.
            world.crates, world.patch, world.has_member = last_good
            continue
        assert not (stale and is_fresh), f"false alarm after {mutation} at step {step}: {stale}"
        # The documented miss: a registry crate's feature brings in or drops `leaf`.
        may_miss = old_lock.count('"leaf",') != repo.read("ex/Cargo.lock").count('"leaf",')
        assert stale or is_fresh or may_miss, f"missed {mutation} at step {step}"
        if is_fresh and found:
            repo.lock("ex")
            assert repo.read("ex/Cargo.lock") != old_lock, f"no leftover at step {step}"
        if found or not is_fresh:
            assert not findings(repo, "lock-health"), f"cargo's own lock is doubted at step {step}"
        verdicts.add(is_fresh)
    assert verdicts == {True, False}
