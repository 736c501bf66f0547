"""Manifests that no lock can fit, and what the guard cannot see. Cargo has the last word."""

import shutil

import pytest

from tests.checks.configured import report, summary, undecided
from tests.support.cargo import posix_only
from tests.support.locks import entry, lock_text, locked_workspace

GUARD, MANIFEST, STALE = "lock-health", "lock-health/manifest", "lock-health/stale"


@pytest.fixture
def layout(repo, registry):
    """The workspace `ws` has three members, and uses `lib`, which uses `deep`."""
    tables = '[workspace]\nresolver = "2"\nmembers = ["one", "crates/*"]\n'
    repo.write("ws/Cargo.toml", tables)
    repo.package("ws/one", 'lib = { path = "../../lib", features = ["fast"] }')
    repo.package("ws/crates/two")
    repo.package("ws/crates/three")
    repo.package("lib", 'deep = { path = "../deep" }', more="[features]\nfast = []")
    repo.package("deep")
    held = [entry(name, "0.1.0", None) for name in ("deep", "three", "two")]
    held += entry("lib", "0.1.0", None, ["deep"]), entry("one", "0.1.0", None, ["lib"])
    repo.write("ws/Cargo.lock", lock_text(*held))
    return repo


def delete(path):
    return lambda repo: shutil.rmtree(repo.root / path)


def edit(*change):
    return lambda repo: repo.edit(*change)


def add_to_root(text):
    return lambda repo: repo.write("ws/Cargo.toml", repo.read("ws/Cargo.toml") + text)


BREAKS = {
    "the member ws/one has no Cargo.toml": (delete("ws/one"), "ws"),
    "the member ws/crates/* has no Cargo.toml": (delete("ws/crates"), "ws"),
    "the member ws/crates/two has no Cargo.toml": (
        lambda repo: (repo.root / "ws/crates/two/Cargo.toml").unlink(),
        "ws",
    ),
    "the member ws/gone has no Cargo.toml": (add_to_root('default-members = ["gone"]'), "ws"),
    "the member ws/one is a workspace itself": (
        lambda repo: repo.write("ws/one/Cargo.toml", "[workspace]"),
        "ws",
    ),
    "two is a member of the workspace ws, which is not its root": (
        lambda repo: repo.workspace("ws/crates/two"),
        "ws",
    ),
    "deep is a member of the workspace ws, which is not its root": (
        edit("ws/Cargo.toml", '"one",', '"one", "../deep",'),
        "ws",
    ),
    "there is no workspace in ws/up": (
        edit("ws/one/Cargo.toml", "edition", 'workspace = "../up"\nedition'),
        "ws/one",
    ),
    "there is no package in lib, from where lib is taken": (delete("lib"), "ws/one"),
    "there is no package in deep, from where deep is taken": (delete("deep"), "lib"),
    "there is no package in ws/k, from where k is taken": (
        add_to_root('[patch.crates-io]\nk = { path = "k" }'),
        "ws",
    ),
    "the package in deep is other, not deep": (edit("deep/Cargo.toml", '"deep"', '"other"'), "lib"),
    "lib has no feature `fast`": (edit("lib/Cargo.toml", "fast", "quick"), "ws/one"),
}


@pytest.mark.parametrize("message", BREAKS)
def test_what_cargo_cannot_load_is_an_error_at_the_line_that_names_it(layout, message):
    change, folder = BREAKS[message]
    change(layout)
    assert layout.cargo("ws", "update", "--workspace").status != 0
    (finding,) = (f for f in report(layout, GUARD).findings if f.code == MANIFEST)
    assert (finding.message, finding.severity, finding.fixable) == (message, "error", False)
    assert [at.path for at in finding.locations] == [f"{folder}/Cargo.toml"]


def test_what_cargo_never_loads_may_be_gone(layout):
    add_to_root('exclude = ["crates/notes"]\n[workspace.dependencies]\nk = { path = "k" }')(layout)
    layout.edit("ws/Cargo.toml", '"one",', '"one", "docs/*",')
    layout.write("ws/crates/notes/README", "")
    layout.write("ws/docs/README", "")
    assert layout.cargo_accepts("ws")
    assert (summary(layout, GUARD), undecided(layout, GUARD)) == ([], [])


def test_a_member_may_lie_below_another_root(layout):
    layout.write("ws/inner/Cargo.toml", '[workspace]\nmembers = ["two"]')
    (layout.root / "ws/crates/two").rename(layout.root / "ws/inner/two")
    layout.edit("ws/Cargo.toml", '"one",', '"one", "inner/two",')
    assert layout.cargo_accepts("ws")
    assert summary(layout, GUARD) == []


def test_a_virtual_root_may_list_itself(layout):
    layout.edit("ws/Cargo.toml", '"one",', '"one", ".",')
    assert layout.cargo_accepts("ws")
    assert (summary(layout, GUARD), undecided(layout, GUARD)) == ([], [])


def test_a_breaking_release_points_at_the_requirements_and_names_repin(repo):
    repo.package("my core", name="own", version="0.2.0")
    for folder, version in {"a": ', version = "0.1"', "b": ', version = "0.1"', "c": ""}.items():
        repo.workspace(folder, f'own = {{ path = "../my core"{version} }}')
        held = entry(folder, "0.1.0", None, ["own"]), entry("own", "0.1.0", None)
        repo.write(f"{folder}/Cargo.lock", lock_text(*held))
    requirements, lock = report(repo, GUARD).findings
    assert requirements.message == "a and b need own 0.1, but its path has 0.2.0"
    assert "`guards repin own --path 'my core'`" in requirements.help
    assert [at[:2] for at in requirements.locations] == [("a/Cargo.toml", 7), ("b/Cargo.toml", 7)]
    assert ([at.path for at in lock.locations], lock.fixable) == (["c/Cargo.lock"], True)


def break_excluded(repo):
    repo.write("guards.toml", 'exclude = ["deep"]')
    repo.write("deep/Cargo.toml", "")


def include_ignored(repo):
    repo.write(".gitignore", "mine.toml")
    repo.write(".cargo/mine.toml", "")
    repo.write(".cargo/config.toml", 'include = ["mine.toml"]')


def check_out_sparsely(repo):
    repo.commit()
    repo.git("sparse-checkout", "set", "--no-cone", "/*", "!/ws/crates/")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (edit("lib/Cargo.toml", "../deep", "../../deep"), "../deep is outside the repository"),
        (break_excluded, "deep/Cargo.toml cannot be read: the manifest is empty"),
        (include_ignored, "cargo's config .cargo/mine.toml is no part of the repository"),
        (check_out_sparsely, "ws/crates/three/Cargo.toml is not in the sparse checkout"),
    ],
)
def test_what_is_out_of_sight_is_undecided_with_its_reason(layout, change, reason):
    change(layout)
    assert summary(layout, GUARD) == []
    assert ("ws/Cargo.lock", reason) in undecided(layout, GUARD)


@posix_only
@pytest.mark.parametrize("guard", [GUARD, "lock-parity"])
def test_a_lock_that_is_a_symlink_is_undecided(repo, guard):
    locked_workspace(repo, "a")
    repo.workspace("b")
    (repo.root / "b/Cargo.lock").symlink_to("../a/Cargo.lock")
    assert undecided(repo, guard) == [("b/Cargo.lock", "the lock is a symlink")]


@posix_only
def test_what_git_lists_and_no_workspace_reads_is_undecided(repo):
    locked_workspace(repo, "a")
    repo.write("guards.toml", 'exclude = ["a/Cargo.toml"]')
    (repo.root / "Cargo.toml").symlink_to("../outside.toml")
    assert undecided(repo, GUARD) == [
        ("Cargo.toml", "it is a symlink to nothing within the repository"),
        ("a/Cargo.lock", "the manifest beside it is excluded"),
    ]


def test_an_excluded_manifest_can_break_a_checked_workspace(layout):
    layout.write("guards.toml", 'exclude = ["lib"]')
    layout.edit("deep/Cargo.toml", '"deep"', '"other"')
    assert summary(layout, GUARD) == [(MANIFEST, "deep", ["lib/Cargo.toml"])]


@posix_only
@pytest.mark.parametrize("link", ["ws/one", "ws/one/Cargo.toml"])
def test_a_linked_member_belongs_to_the_workspace_that_lists_it(layout, link):
    add_to_root('[workspace.package]\nversion = "0.1.0"')(layout)
    layout.edit("ws/one/Cargo.toml", 'version = "0.1.0"', "version.workspace = true")
    real = layout.root / link.replace("ws/", "far/away/")
    real.parent.mkdir(parents=True)
    (layout.root / link).rename(real)
    (layout.root / link).symlink_to(real)
    assert layout.cargo_accepts("ws")
    assert (summary(layout, GUARD), undecided(layout, GUARD)) == ([], [])
    layout.edit("far/away/one/Cargo.toml", "[dependencies]", '[dependencies]\nk = "1"')
    assert summary(layout, GUARD) == [(STALE, "k", ["ws/Cargo.lock"])]


def test_the_advice_mends_a_release_in_lockstep_and_keeps_the_paths_as_spelled(repo, registry):
    needs = (f'{name} = {{ version = "0.1", path = "./crates/{name}" }}' for name in "km")
    repo.workspace(".", "\n".join(needs), name="app")
    for name in "km":
        repo.package(f"crates/{name}")
    repo.lock(".")
    manifest = repo.read("Cargo.toml")
    for name in "km":
        repo.edit(f"crates/{name}/Cargo.toml", "0.1.0", "0.2.0")
    advice = {finding["help"].split("`")[1] for finding in repo.check().findings}
    assert advice == {"guards repin k m --path crates"}
    assert repo.guards(*advice.pop().split()[1:]).status == 0
    assert repo.read("Cargo.toml") == manifest.replace('"0.1"', '"0.2.0"')
    assert repo.cargo_accepts(".")
