import os
import stat

import pytest

from guards.cli.main import run
from guards.solve import solver
from tests.support.cargo import posix_only
from tests.support.locks import sources, versions


def examples(repo, dependencies, **pins):
    """One workspace a keyword, locked at its space-separated `name@version` pins."""
    for folder, pinned in pins.items():
        repo.workspace(folder, dependencies)
        repo.lock(folder, *pinned.split())


def align(repo, *arguments, status=0, **options):
    """Aligns, and holds the result to what is promised of every run."""
    before = repo.snapshot()
    result = repo.guards("--align", *arguments, **options)
    assert result.status == status, result
    changed = repo.changed_since(before)
    assert all(path.endswith("Cargo.lock") for path in changed)
    assert all(repo.cargo_accepts(os.path.dirname(path) or ".") for path in changed)
    once = repo.snapshot()
    assert repo.guards("--align", *arguments).status == status
    assert repo.changed_since(once) == []
    return result


@pytest.fixture
def drifted(repo, registry):
    registry.publish("k", "1.0.0 1.0.5 1.1.0 1.2.0 1.3.0")
    examples(repo, 'k = "1"', a="k@1.1.0", b="k@1.1.0", c="k@1.0.0", d="k@1.0.5")
    return repo


@pytest.fixture
def outlier(drifted):
    """`d` is ahead of the majority."""
    drifted.lock("d", "k@1.2.0")
    return drifted


def k_in(repo, folders="abcd"):
    return [versions(repo, folder)["k"] for folder in folders]


def test_pins_go_up_to_the_highest_in_use(outlier):
    result = align(outlier)
    assert k_in(outlier) == ["1.2.0"] * 4
    assert result.stdout == (
        "moved 3 pins in 3 locks: 3 upgrades, 0 downgrades\n"
        "upgrades:\n"
        "  k  1.0.0, 1.1.0 → 1.2.0  (3 locks: a, b and c)\n"
        "3 distinct resolutions → 1, in 1 cargo call\n"
        "advisories were not checked: there is no database; `guards fetch` gets one\n"
    )
    assert outlier.guards().status == 0


@pytest.mark.parametrize(
    ("to", "version"), [("majority", "1.1.0"), ("c/Cargo.lock", "1.0.0"), ("c", "1.0.0")]
)
def test_other_targets_may_lower_a_pin_and_then_say_to_build(outlier, to, version):
    result = align(outlier, "--to", to)
    assert k_in(outlier) == [version] * 4
    assert "a pin went down, and nothing was built for this report: build it" in result.stdout


def test_the_majority_takes_no_lock_from_a_release_to_a_pre_release(repo, registry, pin):
    registry.publish("k", "1.0.0-beta.2 1.0.0")
    pin("ab", {"k": "=1.0.0-beta.2"}, "k 1.0.0-beta.2")
    pin("c", {"k": "1.0.0-beta.2"}, "k 1.0.0")
    result = align(repo, "--to", "majority", status=1)
    assert (versions(repo, "c"), "is a pre-release" in result.stderr) == ({"k": "1.0.0"}, True)


def test_the_configured_reference_may_lie_outside_the_group(outlier):
    outlier.write("guards.toml", '[[lock-parity]]\npaths = ["a", "b"]\nprefer = "d/Cargo.lock"')
    assert outlier.check().summary == [
        ("lock-parity/version", "k", ["a/Cargo.lock", "b/Cargo.lock"])
    ]
    align(outlier)
    assert k_in(outlier) == ["1.2.0", "1.2.0", "1.0.0", "1.2.0"]


def test_the_bytes_are_those_of_cargo_update_precise(drifted):
    before = drifted.read("c/Cargo.lock")
    drifted.lock("c", "k@1.1.0")
    by_cargo = drifted.read("c/Cargo.lock")
    drifted.write("c/Cargo.lock", before)
    align(drifted)
    assert drifted.read("c/Cargo.lock") == by_cargo


def test_only_named_workspaces_and_those_below_are_written(drifted):
    examples(drifted, 'k = "1"', **{"group/deep": "k@1.0.0", "group/deep/inner": "k@1.0.5"})
    examples(drifted, 'k = "1"', e="k@1.1.0")
    before = drifted.snapshot()
    align(drifted, "deep")
    assert drifted.changed_since(before) == ["group/deep/Cargo.lock", "group/deep/inner/Cargo.lock"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "`nowhere` names no workspace"),
        (["twin"], "could be x/twin and y/twin"),
        (["--to", "newest"], "`newest` is not `majority`, `highest` or the path of a lock"),
    ],
)
def test_usage_errors(drifted, arguments, words):
    drifted.workspace("x/twin")
    drifted.workspace("y/twin")
    result = drifted.guards("align", *arguments)
    assert (result.status, words in result.stderr) == (2, True), result


def test_dry_run_needs_no_cargo_and_writes_nothing(drifted):
    before = drifted.snapshot()
    result = drifted.guards("align", "--dry-run", env={"CARGO": "no-such-cargo"})
    assert result.status == 0
    assert result.stdout.startswith("would move 2 pins in 2 locks: 2 upgrades, 0 downgrades\n")
    assert drifted.changed_since(before) == []


def test_no_cargo_is_exit_2_with_what_to_do(drifted):
    result = drifted.guards("align", env={"CARGO": "no-such-cargo"})
    assert (result.status, "Install Rust" in result.stderr) == (2, True)


def test_offline_is_passed_on_and_verify_asks_about_every_lock(drifted, wrapped_cargo):
    cargo = wrapped_cargo()
    result = align(drifted, "--offline", "--verify", "--jobs", "1", env=cargo.env)
    assert all("--offline" in call for call in cargo.calls)
    assert sum("--locked" in call for call in cargo.calls) == 4
    assert "cargo confirmed 4 locks" in result.stdout


def test_a_lock_that_fails_verification_is_not_written(drifted, wrapped_cargo):
    cargo = wrapped_cargo(
        before="if '--locked' in sys.argv and os.getcwd().endswith('c'): sys.exit(1)"
    )
    result = drifted.guards("align", "--verify", env=cargo.env)
    assert (result.status, "does not accept c/Cargo.lock" in result.stderr) == (1, True)
    assert k_in(drifted) == ["1.1.0", "1.1.0", "1.0.0", "1.1.0"]


def test_an_allowed_pin_neither_votes_nor_moves(drifted):
    drifted.write(
        "guards.toml", '[[allow]]\ncode = "lock-parity"\npaths = ["a", "b"]\nreason = "r"'
    )
    align(drifted)
    assert k_in(drifted) == ["1.1.0", "1.1.0", "1.0.5", "1.0.5"]


@pytest.mark.parametrize(("to", "version"), [("highest", "1.2.0"), ("majority", "1.1.0")])
def test_overlapping_groups_end_on_one_version(outlier, to, version):
    outlier.write(
        "guards.toml",
        '[[lock-parity]]\npaths = ["a", "b", "c"]\n[[lock-parity]]\npaths = ["c", "d"]',
    )
    align(outlier, "--to", to)
    assert k_in(outlier) == [version] * 4


def test_a_family_moves_together(repo, registry):
    for version in ("1.0.0", "1.1.0"):
        registry.publish("core", version)
        registry.publish("macros", version)
        registry.publish("facade", version, {"core": f"={version}", "macros": f"={version}"})
    examples(repo, 'facade = "1"\ncore = "1"', a="", b="")
    repo.workspace("c", 'facade = "=1.0.0"\ncore = "1"')
    repo.lock("c")
    repo.edit("c/Cargo.toml", "=1.0.0", "1")
    align(repo)
    assert versions(repo, "c") == {"core": "1.1.0", "facade": "1.1.0", "macros": "1.1.0"}


def test_a_move_drops_one_dependency_and_brings_another_at_the_groups_version(repo, registry):
    registry.publish("old", "1.0.0")
    registry.publish("new", "1.0.0 1.5.0")
    registry.publish("k", "1.0.0", {"old": "1"})
    registry.publish("k", "1.1.0", {"new": "1"})
    examples(repo, 'k = "1"', a="new@1.0.0", b="new@1.0.0", c="k@1.0.0")
    result = align(repo)
    assert versions(repo, "c") == {"k": "1.1.0", "new": "1.0.0"}
    assert ("  new 1.0.0  for k" in result.stdout, "dropped:\n  old 1.0.0" in result.stdout) == (
        True,
        True,
    )


def test_a_crate_that_only_a_feature_brings_in_lands_on_the_groups_version(repo, registry):
    registry.publish("extra", "1.0.0 1.5.0")
    registry.publish("k", "1.0.0", features={"more": []})
    registry.publish(
        "k", "1.1.0", {"extra": {"req": "1", "optional": True}}, features={"more": ["extra"]}
    )
    examples(repo, 'k = "1"', a="", b="")
    examples(repo, 'extra = "1"', e="extra@1.0.0")
    examples(repo, 'k = { version = "1", features = ["more"] }', c="k@1.0.0")
    align(repo)
    assert versions(repo, "c") == {"k": "1.1.0", "extra": "1.0.0"}


def test_a_wide_requirement_follows_its_moved_pin(repo, registry):
    registry.publish("sys", "0.5.0 0.6.0 0.6.1")
    registry.publish("wide", "1.0.0", {"sys": ">=0.5, <0.7"})
    registry.publish("narrow", "1.0.0", {"sys": "0.5"})
    examples(repo, 'sys = "0.6"', a="", b="")
    repo.workspace("c", 'wide = "1"')
    repo.lock("c", "sys@0.6.0")
    repo.workspace("c", 'wide = "1"\nnarrow = "1"')
    repo.lock("c")
    assert '"sys 0.6.0"' in repo.read("c/Cargo.lock")
    align(repo)
    assert versions(repo, "c")["sys"] == "0.5.0 0.6.1"
    assert '"sys 0.6.1"' in repo.read("c/Cargo.lock")


@pytest.mark.parametrize("only", [[], ["a"]])
def test_the_target_rises_to_the_lowest_version_in_use_that_all_can_take(repo, registry, only):
    registry.publish("k", "1.0.0 1.1.0 1.2.0 1.3.0 1.4.0 1.5.0")
    registry.publish("picky", "1.0.0", {"k": "1.2"})
    examples(repo, 'k = "1"', a="k@1.0.0", b="k@1.0.0", c="k@1.1.0", d="k@1.3.0")
    examples(repo, 'k = "1"\npicky = "1"', e="k@1.4.0")
    align(repo, "--to", "majority", *only)
    rest = ["1.0.0", "1.1.0", "1.3.0", "1.4.0"] if only else ["1.3.0"] * 4
    assert k_in(repo, "abcde") == ["1.3.0", *rest]


def test_a_target_that_needs_a_newer_second_crate_takes_it_along(repo, registry):
    registry.publish("base", "1.0.0 1.1.0 1.9.0")
    registry.publish("other", "1.0.0", {"base": "1"})
    registry.publish("k", "1.0.0", {"base": "1"})
    registry.publish("k", "1.1.0", {"base": "1.1"})
    examples(repo, 'k = "1"', a="base@1.1.0", b="base@1.1.0")
    examples(repo, 'k = "1"\nother = "1"', c="k@1.0.0 base@1.0.0")
    examples(repo, 'base = "1"', d="base@1.0.0", e="base@1.0.0")
    align(repo)
    assert {versions(repo, folder)["base"] for folder in "abcde"} == {"1.1.0"}
    assert versions(repo, "c")["k"] == "1.1.0"


def test_one_lock_never_drags_the_group_down(repo, registry):
    registry.publish("k", "1.0.0 1.1.0 1.2.0")
    registry.publish("j", "1.0.0 1.1.0")
    examples(repo, 'k = "1"\nj = "1"', a="k@1.1.0", b="k@1.1.0", c="k@1.0.0")
    examples(repo, 'k = "=1.0.0"\nj = "1"', d="j@1.0.0")
    result = align(repo, status=1)
    assert k_in(repo) == ["1.1.0", "1.1.0", "1.1.0", "1.0.0"]
    assert versions(repo, "d")["j"] == "1.1.0"
    assert "k stays at 1.0.0, not 1.1.0, in d/Cargo.lock" in result.stderr
    assert "d requires k =1.0.0 (d/Cargo.toml:7)" in result.stderr
    assert "`guards repin k --version 1.1.0`" in result.stderr


@pytest.mark.parametrize("direct", ["", 'k = "1"'], ids=["replaced-silently", "hard-error"])
def test_a_third_party_blocker_is_named(repo, registry, direct):
    registry.publish("k", "1.0.0 1.0.5 1.1.0")
    registry.publish("picky", "2.0.0", {"k": "~1.0"})
    examples(repo, 'k = "1"', a="", b="")
    examples(repo, f'picky = "2"\n{direct}', c="k@1.0.0")
    result = align(repo, status=1)
    assert versions(repo, "c")["k"] == "1.0.0"
    assert "picky 2.0.0 requires k ~1.0\n" in result.stderr
    registry.publish("picky", "2.0.1", {"k": "~1.0"})
    registry.publish("picky", "2.1.0 2.2.0", {"k": "1"})
    align(repo)
    assert versions(repo, "c") == {"k": "1.1.0", "picky": "2.1.0"}


def test_a_target_whose_dependency_conflicts_is_taken_back(repo, registry):
    registry.publish("base", "1.0.0 1.1.0")
    registry.publish("picky", "1.0.0", {"base": "=1.0.0"})
    registry.publish("k", "1.0.0", {"base": "1"})
    registry.publish("k", "1.1.0", {"base": "1.1"})
    examples(repo, 'k = "1"', a="", b="")
    examples(repo, 'k = "1"\npicky = "1"', c="")
    result = align(repo, status=1)
    assert versions(repo, "c") == {"base": "1.0.0", "k": "1.0.0", "picky": "1.0.0"}
    assert "k stays at 1.0.0, not 1.1.0" in result.stderr
    assert "picky 1.0.0 requires base =1.0.0" in result.stderr


def test_a_target_that_lacks_a_feature_is_not_taken(repo, registry):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.1.0 1.2.0", features={"new": []})
    examples(repo, 'k = "1"', a="k@1.0.0", b="k@1.0.0")
    examples(repo, 'k = { version = "1", features = ["new"] }', c="k@1.1.0")
    align(repo, "--to", "majority")
    assert k_in(repo, "abc") == ["1.1.0"] * 3


def test_a_move_never_outgrows_a_patch(repo, registry):
    registry.publish("fork", "1.0.0 1.5.0")
    registry.publish("k", "1.0.0", {"fork": "1"})
    registry.publish("k", "1.1.0", {"fork": "1.5"})
    examples(repo, 'k = "1"', a="", b="")
    repo.package("vendor/fork", version="1.0.0")
    repo.workspace(
        "c", 'k = "=1.0.0"', more='[patch.crates-io]\nfork = { path = "../vendor/fork" }'
    )
    repo.lock("c")
    repo.edit("c/Cargo.toml", "=1.0.0", "1")
    result = align(repo, status=1)
    assert (versions(repo, "c"), sources(repo, "c", "fork")) == ({"k": "1.0.0"}, [None])
    assert "it would take fork from crates.io rather than a path" in result.stderr


def test_git_pins_never_move(repo, registry, upstream):
    registry.publish("k", "1.0.0 1.1.0")
    remote = upstream({"g": 'k = "1"'})
    examples(repo, f"g = {remote.pin()}", a="k@1.0.0")
    second = remote.release("0.1.0")
    examples(repo, f"g = {remote.pin()}", b="", c="")
    remote.release("0.1.0")
    result = align(repo, status=1)
    assert versions(repo, "a")["k"] == "1.1.0"
    assert sources(repo, "a", "g")[0].endswith(remote.first)
    assert f"`guards repin g --precise {second}`" in result.stderr


def test_a_stale_git_ref_is_not_followed(drifted, upstream):
    remote = upstream({"g": ""})
    remote.release("0.1.0", tag="v1")
    examples(drifted, f'k = "1"\ng = {remote.pin()}', c="k@1.0.0")
    drifted.edit("c/Cargo.toml", 'branch = "main"', 'tag = "v1"')
    before = drifted.read("c/Cargo.lock")
    assert "`guards --fix` refreshes it" in align(drifted, status=1).stderr
    assert drifted.read("c/Cargo.lock") == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda repo: repo.edit("c/Cargo.toml", 'k = "1"', 'k = "1"\nabsent = "1"'),
        lambda repo: repo.edit("c/Cargo.toml", "2021", "1999"),
        lambda repo: (repo.root / "c/src/lib.rs").unlink(),
        lambda repo: repo.edit("c/Cargo.lock", "version = 4", "<<<<<<< ours"),
    ],
)
def test_a_workspace_that_cannot_resolve_stays_and_the_others_go_on(drifted, damage):
    damage(drifted)
    before = drifted.snapshot()
    result = align(drifted, status=1)
    assert drifted.changed_since(before) == ["d/Cargo.lock"]
    assert "cannot resolve c:" in result.stderr or "cannot read c/Cargo.lock:3" in result.stderr


def test_a_wrong_checksum_in_the_donor_does_not_stop_the_others(repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    examples(repo, 'k = "1"', a="", b="k@1.0.0")
    repo.edit("a/Cargo.lock", 'checksum = "', 'checksum = "ff')
    align(repo)
    assert versions(repo, "b") == {"k": "1.1.0"}


def test_a_new_workspace_is_seeded_from_its_group(drifted):
    drifted.workspace("fresh", 'k = "1"')
    drifted.workspace("library", 'k = "1"')
    assert "created fresh/Cargo.lock" in align(drifted, "fresh").stdout
    assert drifted.read("fresh/Cargo.lock") == drifted.read("a/Cargo.lock").replace(
        '"a"', '"fresh"'
    )
    align(drifted)
    assert not (drifted.root / "library/Cargo.lock").exists()


@pytest.mark.parametrize(
    "restyle",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("version = 4", "version = 3"),
        lambda text: text.replace("version = 4\n\n", ""),
        lambda text: "# ours\n" + text.replace('name = "k"', '# why\nname = "k"  # it matters'),
    ],
    ids=["crlf", "bom", "no-final-newline", "v3", "v2", "comments"],
)
def test_a_lock_keeps_its_form(drifted, restyle):
    expected = restyle(drifted.read("a/Cargo.lock").replace('"a"', '"c"'))
    drifted.write("c/Cargo.lock", restyle(drifted.read("c/Cargo.lock")).encode())
    align(drifted)
    assert drifted.read("c/Cargo.lock") == expected


@pytest.mark.parametrize("table", ["[[package]]", "[root]"])
def test_a_format_1_lock_gets_the_new_checksum_and_stays_format_1(drifted, table):
    source = sources(drifted, "a", "k")[0]

    def format_1(donor, version):
        checksum = drifted.read(f"{donor}/Cargo.lock").split('checksum = "')[1][:64]
        return (
            f'{table}\nname = "c"\nversion = "0.1.0"\ndependencies = [\n "k {version} ({source})",\n]\n\n'
            f'[[package]]\nname = "k"\nversion = "{version}"\nsource = "{source}"\n\n'
            f'[metadata]\n"checksum k {version} ({source})" = "{checksum}"\nother = "kept"\n'
        )

    drifted.write("c/Cargo.lock", format_1("c", "1.0.0"))
    align(drifted)
    assert drifted.read("c/Cargo.lock") == format_1("a", "1.1.0")


@posix_only
def test_mode_and_symlinks_stay(drifted):
    (drifted.root / "c/Cargo.lock").chmod(0o640)
    (drifted.root / "d/Cargo.lock").rename(drifted.root.parent / "outside.lock")
    (drifted.root / "d/Cargo.lock").symlink_to("../../outside.lock")
    align(drifted)
    assert stat.S_IMODE((drifted.root / "c/Cargo.lock").stat().st_mode) == 0o640
    assert k_in(drifted, "cd") == ["1.1.0", "1.0.5"]


def test_paths_that_are_absolute_or_leave_the_repository(drifted, new_repo):
    new_repo("outside").package(".", name="far")
    drifted.package("near")
    near = (drifted.root / "near").as_posix()
    dependencies = f'k = "1"\nfar = {{ path = "../../outside" }}\nnear = {{ path = "{near}" }}'
    examples(drifted, dependencies, c="k@1.0.0")
    align(drifted)
    assert versions(drifted, "c") == {"k": "1.1.0"}


def test_a_patch_in_cargos_config_stays_in_use(drifted, registry):
    registry.publish("fork", "1.0.0")
    drifted.package("vendor/fork", version="1.0.0")
    drifted.package("lib", 'fork = { path = "../vendor/fork" }')
    drifted.write("c/.cargo/config.toml", '[patch.crates-io]\nfork = { path = "../vendor/fork" }')
    examples(drifted, 'k = "1"\nfork = "1"\nlib = { path = "../lib" }', c="k@1.0.0")
    align(drifted)
    assert versions(drifted, "c") == {"k": "1.1.0"}
    assert drifted.guards().status == 0


@pytest.mark.parametrize("command", [["align"], ["bump", "k@1.1.0"]])
def test_a_move_never_ends_a_replace(repo, registry, command):
    registry.publish("k", "1.0.0")
    repo.workspace("fork", name="k", version="1.0.0")
    repo.workspace("a", 'k = "1"', more='[replace]\n"k:1.0.0" = { path = "../fork" }')
    repo.lock("a")
    registry.publish("k", "1.1.0")
    examples(repo, 'k = "1"', b="", c="")
    before = repo.snapshot()
    result = repo.guards(*command)
    assert (result.status, repo.changed_since(before)) == (1, [])
    assert "a [replace] stands in for k 1.0.0" in result.stderr


def test_a_member_that_git_does_not_list_is_never_dropped(repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    examples(repo, 'k = "1"', a="", b="")
    repo.write("w/Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["crates/*"]\n')
    repo.package("w/crates/seen", 'k = "1"')
    repo.package("w/crates/generated")
    repo.write(".gitignore", "generated\n")
    repo.lock("w", "k@1.0.0")
    align(repo)
    assert versions(repo, "w") == {"k": "1.1.0"}


def test_a_stale_lock_that_is_refreshed_on_the_way_is_named(repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    registry.publish("new", "1.0.0")
    examples(repo, 'k = "1"', a="", b="", c="k@1.0.0")
    repo.edit("c/Cargo.toml", 'k = "1"', 'k = "1"\nnew = "1"')
    assert "1 stale lock got refreshed too: c/Cargo.lock" in align(repo).stdout
    assert versions(repo, "c") == {"k": "1.1.0", "new": "1.0.0"}


def test_naming_a_workspace_whose_lock_git_ignores_is_an_error(drifted):
    drifted.write(".gitignore", "a/Cargo.lock\n")
    result = drifted.guards("align", "a")
    assert result.status == 2
    assert "the lock of a cannot be written" in result.stderr


def test_a_target_rises_to_what_the_manifests_need_before_cargo_is_asked(
    repo, registry, wrapped_cargo
):
    registry.publish("k", "1.0.0 1.1.0 1.2.0 1.3.0 1.4.0")
    examples(repo, 'k = "1"', a="k@1.0.0", b="k@1.0.0", c="k@1.1.0", d="k@1.2.0", e="k@1.3.0")
    examples(repo, 'k = "1.3"', needy="k@1.4.0")
    cargo = wrapped_cargo()
    align(repo, "--to", "majority", env=cargo.env)
    assert {versions(repo, folder)["k"] for folder in [*"abcde", "needy"]} == {"1.3.0"}
    assert len([call for call in cargo.calls if "needy" not in call]) == 1


def test_locks_that_never_come_to_rest_are_reported(drifted, monkeypatch, capsys):
    """With one round, the moves are made, but the round that would show them complete is not."""
    for name, value in drifted.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(solver, "MAX_ROUNDS", 1)
    assert run(["align", "--root", str(drifted.root)]) == 1
    assert "still changing" in capsys.readouterr().err
    assert k_in(drifted) == ["1.1.0"] * 4


@posix_only
def test_a_folder_outside_ascii_in_a_locale_that_is_not_utf8(repo, registry, pin):
    registry.publish("k", "1.0.0 1.1.0")
    pin(["café/a"], {"k": "1"}, "k 1.0.0")
    pin("bc", {"k": "1"}, "k 1.1.0")
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert repo.guards("align", env=legacy).status == 0
    assert versions(repo, "café/a") == {"k": "1.1.0"}


def test_a_lock_that_suits_only_the_later_of_its_groups_is_named(repo, registry, pin):
    registry.publish("k", "1.1.0 1.2.0")
    pin("a", {"k": "1"}, "k 1.2.0")
    pin("bc", {"k": "=1.1.0"}, "k 1.1.0")
    repo.write("guards.toml", 'lock-parity = [{ paths = ["a", "b"] }, { paths = ["b", "c"] }]')
    assert "k stays at 1.1.0, not 1.2.0, in b/Cargo.lock" in align(repo, status=1).stderr
    assert k_in(repo, "abc") == ["1.2.0", "1.1.0", "1.1.0"]
