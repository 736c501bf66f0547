"""`upgrade` and `outdated`, with real builds against a registry on the disk."""

import re

import pytest

from guards.cargo.semver import parse_requirement, parse_version, raised_requirement
from tests.support.index import days_ago, held
from tests.support.locks import versions

CALL = "pub fn call() {}\n"


@pytest.fixture
def user(repo, pin):
    """`user("a", code, k="1.0.0")` makes a workspace that requires and locks those versions."""

    def make(folder, code="", **pins):
        pin([folder], pins, *(f"{name} {version}" for name, version in pins.items()))
        repo.write(f"{folder}/src/lib.rs", code)

    return make


def builds_in(result):
    return int(re.search(r"after (\d+) builds?", result.stdout)[1])


@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("1", "2.3.4", "2"),
        ("1.0", "2.3.4", "2.3"),
        ("^1.0.0", "2.3.4+spec", "^2.3.4"),
        ("~ 1.2", "2.3.4", "~ 2.3"),
        ("0.4", "0.5.1", "0.5"),
        ("0.4", "1.2.0", "1.2"),
        ("0.0", "0.1.2", "0.1"),
        ("1.*", "2.3.4", "2.*"),
        ("0.4.x", "0.5.1", "0.5.x"),
        (">=1.2, <2", "3.4.5", ">=3.4, <4"),
        (">= 0.4.1, < 0.5.0", "0.7.2", ">= 0.7.2, < 0.8.0"),
        ("1.0.0-rc.1", "2.0.1", "2.0.1"),
        ("=0.4", "0.5.0-rc.1", "=0.5.0-rc.1"),
    ],
)
def test_a_requirement_keeps_its_operator_and_precision(old, version, new):
    assert raised_requirement(parse_requirement(old), parse_version(version)).text == new


def test_it_keeps_what_builds_and_names_the_rest(repo, registry, user):
    registry.publish("easy", "1.0.0 2.0.0", code=CALL)
    registry.publish("hard", "1.0.0", code=CALL)
    registry.publish("hard", "2.0.0")
    user("a", "pub use easy::call;\n", easy="1.0.0", hard="1.0.0")
    user("b", "pub use hard::call;\n", easy="1.0.0", hard="1.0.0")
    before = repo.snapshot()
    result = repo.guards("upgrade", "--format", "json")
    assert (result.status, held(repo, "easy", "ab"), held(repo, "hard", "ab")) == (
        0,
        ["2.0.0"] * 2,
        ["1.0.0"] * 2,
    )
    assert repo.changed_since(before) == [f"{f}/Cargo.{e}" for f in "ab" for e in ("lock", "toml")]
    (left,) = result.json["warnings"]
    assert left["details"] == ["error[E0432]: unresolved import `hard::call`", "at src/lib.rs:1:9"]
    assert (repo.guards("upgrade", "hard").status, repo.guards().status) == (1, 0)
    advised = re.search("`guards (.*)`", left["help"])[1].split()
    forced = repo.guards(*advised)
    assert (forced.status, held(repo, "hard", "ab")) == (0, ["2.0.0"] * 2)
    assert "none of this was built" in forced.stdout


def test_it_takes_the_highest_range_that_builds(repo, registry, user):
    registry.publish("k", "1.0.0 3.0.0 3.1.0", code=CALL)
    registry.publish("k", "2.0.0 4.0.0 5.0.0")
    user("a", "pub use k::call;\n", k="1.0.0")
    result = repo.guards("upgrade", "k")
    assert (result.status, versions(repo, "a")) == (0, {"k": "3.1.0"})
    assert "it stops at k 3.1.0" in result.stderr


@pytest.fixture
def sharing_a_type(repo, registry, pin):
    takes = "pub fn take(_: wire::Frame) {}\n"
    registry.publish("wire", "1.0.0 2.0.0 3.0.0", code="pub struct Frame;\n")
    registry.publish("plug", "0.4.0", {"wire": "1"}, code=takes)
    registry.publish("plug", "0.5.0", {"wire": "2"}, code=takes)
    pin("a", {"plug": "0.4", "wire": "1"}, "plug 0.4.0", "wire 1.0.0")
    repo.write("a/src/lib.rs", "pub fn go() { plug::take(wire::Frame) }\n")


@pytest.mark.parametrize("named", [(), ("wire",), ("pl*",)])
def test_crates_that_share_a_type_go_to_the_ranges_that_fit(repo, sharing_a_type, named):
    assert repo.guards("upgrade", *named).status == 0
    assert versions(repo, "a") == {"plug": "0.5.0", "wire": "2.0.0"}


def test_a_pair_steps_down_together(repo, registry, sharing_a_type):
    registry.publish("plug", "0.6.0", {"wire": "3"})
    assert repo.guards("upgrade").status == 0
    assert versions(repo, "a") == {"plug": "0.5.0", "wire": "2.0.0"}


def test_a_private_dependency_goes_on_without_its_dependent(repo, registry, pin):
    registry.publish("errors", "1.0.0 2.0.0", code=CALL)
    registry.publish("client", "1.0.0", {"errors": "1"}, code=CALL)
    registry.publish("client", "2.0.0", {"errors": "2"})
    pin("a", {"client": "1", "errors": "1"}, "client 1.0.0", "errors 1.0.0")
    repo.write("a/src/lib.rs", "pub fn go() { errors::call(); client::call() }\n")
    assert repo.guards("upgrade").status == 0
    assert 'client = "1"\nerrors = "2"' in repo.read("a/Cargo.toml")


def test_crates_that_share_an_exact_pin_move_as_one(repo, registry, pin):
    registry.publish("base", "1.0.0 1.1.0")
    for name in ("left", "right"):
        registry.publish(name, "1.0.0", {"base": "=1.0.0"})
        registry.publish(name, "2.0.0", {"base": "=1.1.0"})
    pin("a", {"left": "1", "right": "1"}, "left 1.0.0", "right 1.0.0", "base 1.0.0")
    rows = repo.guards("outdated", "--format", "json").json["crates"]
    assert [(row["name"], row["moves_with"]) for row in rows] == [
        ("left", ["right"]),
        ("right", ["left"]),
    ]
    assert repo.guards("upgrade", "left", "--no-build").status == 0
    assert versions(repo, "a") == {"base": "1.1.0", "left": "2.0.0", "right": "2.0.0"}


def test_a_shared_pins_group_moves_as_one_and_copies_follow(repo, registry, user):
    registry.publish("one", "1.0.0 2.0.0 2.1.0 3.0.0")
    registry.publish("two", "1.0.0 2.0.0")
    user("a", one="1.0.0", two="1.0.0")
    repo.write("README.md", "We use one 1.0.0.\n")
    repo.write(
        "guards.toml",
        """
        [[shared-pins]]
        crates = ["one", "two"]
        authority = "a"
        [[pin-copies]]
        name = "one"
        source = { shared-pin = "one" }
        copies = [{ paths = ["README.md"], pattern = 'one (\\d+\\.\\d+\\.\\d+)' }]
        """,
    )
    assert repo.guards("upgrade", "one", "--no-build").status == 0
    assert 'one = "2.0.0"\ntwo = "2.0.0"' in repo.read("a/Cargo.toml")
    assert (repo.read("README.md"), repo.guards().status) == ("We use one 2.0.0.\n", 0)


@pytest.mark.parametrize("is_direct", [True, False])
def test_a_shared_pin_stays_while_a_dependency_needs_its_old_range(
    repo, registry, user, pin, is_direct
):
    registry.publish("sdk", "1.0.0 2.0.0")
    registry.publish("other", "1.0.0 2.0.0")
    registry.publish("addon", "1.0.0", {"sdk": "1"})
    user("a", sdk="1.0.0", other="1.0.0")
    pin("b", {"addon": "1"} | ({"sdk": "1.0.0"} if is_direct else {}), "addon 1.0.0", "sdk 1.0.0")
    config = 'shared-pins = [{ crates = ["sdk"], authority = "a" }]\n'
    repo.write("guards.toml", config)
    result = repo.guards("upgrade", "--no-build")
    assert "1.0.0 would stay for addon 1.0.0" in result.stderr, result
    assert (versions(repo, "a"), repo.guards().status) == ({"sdk": "1.0.0", "other": "2.0.0"}, 0)

    allow = 'allow = [{ code = "shared-pins/lock", paths = ["b"], reason = "The addon lags." }]'
    repo.write("guards.toml", config + allow)
    assert repo.guards("upgrade", "--no-build").status == 0
    assert (versions(repo, "a")["sdk"], repo.guards("--fix").status) == ("2.0.0", 0)


@pytest.mark.parametrize("culprit", [0, 9, 15])
def test_one_culprit_among_16_costs_at_most_12_builds(repo, registry, user, culprit):
    """The build's error names the wrong crates."""
    names = [f"k{number:02}" for number in range(16)]
    for name in names:
        registry.publish(name, "1.0.0 2.0.0")
    user("a", **dict.fromkeys(names, "1.0.0"))
    test = f"! grep -q '{names[culprit]} = .2' Cargo.toml || (echo error: k03 k04 k05; false)"
    repo.write("guards.toml", f'[build]\ncommand = ["sh", "-c", "{test}"]\n')
    result = repo.guards("upgrade")
    assert [n for n, version in versions(repo, "a").items() if version == "1.0.0"] == [
        names[culprit]
    ]
    assert builds_in(result) <= 12


def test_a_dependent_by_path_must_build_too(repo, registry, user):
    registry.publish("k", "1.0.0", code=CALL)
    registry.publish("k", "2.0.0")
    user("low", "pub use k;\n", k="1.0.0")
    repo.workspace("top", 'low = { path = "../low" }')
    repo.write("top/src/lib.rs", "pub use low::k::call;\n")
    repo.lock("top")
    before = repo.snapshot()
    result = repo.guards("upgrade", "--in", "low")
    assert (result.status, repo.changed_since(before)) == (0, [])
    assert "top does not build" in result.stderr


def test_namesakes_in_two_workspaces_are_each_compiled(repo, registry):
    """They share a target folder, where cargo would take the second for built."""
    registry.publish("k", "1.0.0", code=CALL)
    registry.publish("k", "2.0.0")
    for folder, code in (("a", ""), ("b", "pub use k::call;\n")):
        repo.workspace(f"{folder}/rs", 'k = "1"', name="demo", more='[lib]\npath = "../lib.rs"')
        repo.write(f"{folder}/lib.rs", code)
        repo.lock(f"{folder}/rs")
    assert (repo.guards("upgrade").status, held(repo, "k", ["a/rs", "b/rs"])) == (0, ["1.0.0"] * 2)


@pytest.mark.parametrize("other", ["", '#[cfg(feature = "bad")]\ncompile_error!("no");\n'])
def test_an_optional_dependency_is_built_too(repo, registry, other):
    registry.publish("k", "1.0.0", code=CALL)
    registry.publish("k", "2.0.0")
    repo.workspace("a", 'k = { version = "1", optional = true }', more="[features]\nbad = []\n")
    repo.write("a/src/lib.rs", '#[cfg(feature = "k")]\npub use k::call;\n' + other)
    repo.lock("a")
    assert (repo.guards("upgrade").status, versions(repo, "a")) == (0, {"k": "1.0.0"})


def test_a_dependency_of_another_system_is_named_as_not_verified(repo, registry):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("n", "1.0.0")
    # That another crate builds k 2 says nothing of our own use of it.
    registry.publish("n", "2.0.0", {"k": "2"})
    repo.workspace("a", 'n = "1"', more="[target.'cfg(any())'.dependencies]\nk = \"1\"\n")
    repo.lock("a")
    (warning,) = repo.guards("upgrade", "--format", "json").json["warnings"]
    assert warning["message"] == "not verified: k, which no build has compiled"


def test_a_release_does_not_count_its_dependencies_as_moved(repo, registry):
    registry.publish("k", "1.0.0")
    repo.workspace("a", more="[target.'cfg(any())'.dependencies]\nk = \"1\"\n")
    repo.lock("a")
    repo.write("guards.toml", "[build]\n")
    result = repo.guards("set-version", "minor", "a", "--format", "json")
    assert (result.status, result.json["warnings"]) == (0, [])
    assert 'version = "0.2.0"' in repo.read("a/Cargo.lock")


def test_with_no_lock_it_builds_and_creates_none(repo, registry):
    registry.publish("easy", "1.0.0 2.0.0")
    registry.publish("hard", "1.0.0", code=CALL)
    registry.publish("hard", "2.0.0")
    repo.workspace("a", 'easy = "1"\nhard = "1"')
    repo.write("a/src/lib.rs", "pub use hard::call;\n")
    before = repo.snapshot()
    assert (repo.guards("upgrade").status, repo.changed_since(before)) == (0, ["a/Cargo.toml"])
    assert 'easy = "2"\nhard = "1"' in repo.read("a/Cargo.toml")


def test_a_workspace_that_did_not_build_vouches_for_nothing(repo, registry, user):
    registry.publish("k", "1.0.0 2.0.0")
    user("broken", "pub use k::absent;\n", k="1.0.0")
    before = repo.snapshot()
    assert (repo.guards("upgrade").status, repo.changed_since(before)) == (1, [])
    user("fine", k="1.0.0")
    result = repo.guards("upgrade", "--format", "json")
    assert (result.status, held(repo, "k", ["broken", "fine"])) == (0, ["2.0.0"] * 2)
    assert [w["paths"] for w in result.json["warnings"]] == [["broken/Cargo.toml"]]


def test_what_is_held_stays_and_is_listed(repo, registry, user):
    for name in ("exact", "kept", "excused", "free"):
        registry.publish(name, "1.0.0 2.0.0")
    registry.publish("modern", "1.0.0")
    registry.publish("modern", "2.0.0", rust_version="1.999")
    registry.publish("young", "1.0.0")
    registry.publish("young", "2.0.0", pubtime=days_ago(1))
    names = "exact", "kept", "excused", "free", "modern", "young"
    user("a", **dict.fromkeys(names, "1.0.0"))
    repo.edit("a/Cargo.toml", 'exact = "', 'exact = "=')
    repo.write(
        "guards.toml",
        """
        [releases]
        min-age-days = 7
        hold = { "ke*" = "We support the old line." }
        [[allow]]
        code = "lock-parity/version"
        subject = "excused"
        reason = "On purpose."
        """,
    )
    rows = repo.guards("outdated", "--format", "json").json["crates"]
    assert {r["name"]: (r["latest"], [h.split(":")[0] for h in r["held_by"]]) for r in rows} == {
        "exact": ("2.0.0", ["requirement"]),
        "kept": ("2.0.0", ["hold"]),
        "excused": ("2.0.0", ["allow"]),
        "free": ("2.0.0", []),
        "modern": ("1.0.0", ["compiler"]),
        "young": ("1.0.0", ["age"]),
    }
    result = repo.guards("upgrade", "--no-build")
    assert (result.status, [n for n, v in versions(repo, "a").items() if v != "1.0.0"]) == (
        0,
        ["free"],
    )
    assert [name for name in names if name not in result.stdout] == []
    assert repo.guards("upgrade", "kept").status == 1


def test_a_dropped_feature_or_a_conflict_leaves_only_that_crate(repo, registry):
    registry.publish("k", "1.0.0", features={"fast": []})
    registry.publish("k", "2.0.0")
    registry.publish("lonely", "1.0.0")
    registry.publish("lonely", "2.0.0", {"absent": "1"})
    registry.publish("n", "1.0.0 2.0.0")
    repo.workspace("a", 'k = { version = "1", features = ["fast"] }\nlonely = "1"\nn = "1"')
    repo.lock("a")
    result = repo.guards("upgrade", "--no-build")
    assert versions(repo, "a") == {"k": "1.0.0", "lonely": "1.0.0", "n": "2.0.0"}
    assert "has no feature `fast`" in result.stderr
    assert (result.status, repo.cargo_accepts("a")) == (0, True)


def test_a_workspace_that_cargo_cannot_resolve_holds_no_other_back(repo, registry, user):
    registry.publish("k", "1.0.0 2.0.0")
    user("a", k="1.0.0")
    user("b", k="1.0.0")
    repo.edit("b/Cargo.toml", "k =", 'absent = "1"\nk =')
    before = repo.snapshot()
    assert repo.guards("upgrade", "--no-build").status == 0
    assert repo.changed_since(before) == ["a/Cargo.lock", "a/Cargo.toml"]


def test_the_group_follows_a_pin_that_the_upgrade_raises(repo, registry, pin):
    registry.publish("base", "1.0.0 1.1.0 1.2.0")
    registry.publish("k", "1.0.0", {"base": "1"})
    registry.publish("k", "2.0.0", {"base": "1.1"})
    pin("a", {"k": "1"}, "k 1.0.0", "base 1.0.0")
    pin("b", {"base": "1"}, "base 1.0.0")
    assert repo.guards("upgrade").status == 0
    assert (held(repo, "base", "ab"), repo.guards().status) == (["1.1.0"] * 2, 0)


def test_a_followers_broken_build_is_traced_to_the_upgrade(repo, registry, pin):
    registry.publish("base", "1.0.0", code=CALL)
    registry.publish("base", "1.1.0")
    registry.publish("k", "1.0.0", {"base": "1"})
    registry.publish("k", "2.0.0", {"base": "1.1"})
    registry.publish("n", "1.0.0 2.0.0")
    pin("a", {"k": "1", "n": "1"}, "k 1.0.0", "base 1.0.0", "n 1.0.0")
    pin("b", {"base": "1"}, "base 1.0.0")
    repo.write("b/src/lib.rs", "pub use base::call;\n")
    assert repo.guards("upgrade").status == 0
    assert versions(repo, "a") == {"base": "1.0.0", "k": "1.0.0", "n": "2.0.0"}


def test_a_release_that_would_add_an_error_is_passed_over(repo, registry, user):
    registry.publish("k", "1.0.0 2.0.0 3.0.0")
    user("a", k="1.0.0")
    rule = '[[text-rules]]\nname = "no-3"\npaths = ["a/Cargo.lock"]\nforbid = [\'"3\\.0\']\n'
    repo.write("guards.toml", rule)
    assert repo.guards("upgrade", "--no-build").status == 0
    assert (versions(repo, "a"), repo.guards().status) == ({"k": "2.0.0"}, 0)


def test_outdated_is_one_row_a_crate_with_breaking_upgrades_first(repo, registry, user):
    registry.publish("k", "1.0.0 1.2.0 1.4.0 2.1.0 3.0.0-rc.1")
    registry.publish("b", "1.0.0 1.0.1")
    registry.publish("new", "1.0.0")
    user("x", k="1.0.0", b="1.0.0", new="1.0.0")
    user("y", k="1.2.0")
    before = repo.snapshot()
    first, second = repo.guards("outdated", "--format", "json").json["crates"]
    assert first == {
        "name": "k",
        "locked": ["1.0.0", "1.2.0"],
        "required": ["1.0.0", "1.2.0"],
        "compatible": "1.4.0",
        "latest": "2.1.0",
        "moves_with": [],
        "held_by": [],
        "manifests": ["x/Cargo.toml", "y/Cargo.toml"],
    }
    assert (second["name"], second["latest"], repo.changed_since(before)) == ("b", "1.0.1", [])
    within = repo.guards("outdated", "--in", "y", "--format", "json").json["crates"]
    assert [(row["name"], row["locked"]) for row in within] == [("k", ["1.2.0"])]
    assert repo.guards("outdated", "absent").status == 2


def test_outdated_fits_a_screen_and_fails_where_it_cannot_look(repo, registry):
    names = [f"k{number}" for number in range(50)]
    for name in names:
        registry.publish(name, "1.0.0 2.0.0")
    repo.workspace("a", "\n".join(f'{name} = "1"' for name in names))
    assert repo.guards("outdated").stdout.count("\n") <= 40
    assert repo.guards("outdated", "--all").stdout.count("2.0.0") == 50
    repo.workspace("b", 'unlisted = "1"')
    result = repo.guards("outdated", "--format", "json")
    assert (result.status, result.json["unknown"]) == (1, ["unlisted"])


def test_a_higher_range_that_comes_in_beside_ours_is_no_downgrade(repo, registry):
    registry.publish("k", "1.0.0 2.0.0", features={"old": []})
    registry.publish("k", "3.0.0")
    registry.publish("stays", "1.0.0", {"k": "2"})
    registry.publish("moves", "1.0.0")
    registry.publish("moves", "2.0.0", {"k": "3"})
    repo.workspace("a", 'k = { version = "1", features = ["old"] }\nstays = "1"\nmoves = "1"')
    repo.lock("a")
    changes = repo.guards("upgrade", "--no-build", "--format", "json").json["changes"]
    moves = {(c["kind"], c["from"], c["to"]) for c in changes if c["name"] == "k"}
    assert ("upgraded", "1.0.0", "2.0.0") in moves
    assert [move for move in moves if move[0] == "downgraded"] == []


def test_a_conflict_that_the_index_shows_costs_no_call(repo, registry, pin, wrapped_cargo):
    registry.publish("base", "1.0.0 1.1.0")
    registry.publish("anchor", "1.0.0", {"base": "=1.0.0"})
    registry.publish("k", "1.0.0 2.0.0", {"base": "1"})
    registry.publish("k", "3.0.0", {"base": "1.1"})
    pin("a", {"anchor": "1", "k": "1"}, "anchor 1.0.0", "base 1.0.0", "k 1.0.0")
    cargo = wrapped_cargo()
    result = repo.guards("upgrade", "--no-build", env=cargo.env)
    assert (versions(repo, "a")["k"], len(cargo.calls)) == ("2.0.0", 1)
    assert "anchor 1.0.0 requires base =1.0.0" in result.stderr


def test_two_crates_that_share_a_type_of_a_third_land_beside_a_broken_one(repo, registry):
    registry.publish("wire", "1.0.0 2.0.0", code="pub struct Frame;")
    for major in "12":
        needs = {"wire": major}
        registry.publish("make", f"{major}.0.0", needs, code="pub use wire::Frame as Made;")
        registry.publish("plug", f"{major}.0.0", needs, code="pub fn take(_: wire::Frame) {}")
    registry.publish("zed", "1.0.0", code=CALL)
    registry.publish("zed", "2.0.0")
    repo.workspace("a", 'make = "1"\nplug = "1"\nzed = "1"')
    repo.write("a/src/lib.rs", "pub fn go() { plug::take(make::Made); zed::call() }\n")
    repo.lock("a")
    assert repo.guards("upgrade").status == 0
    assert 'make = "2"\nplug = "2"\nzed = "1"' in repo.read("a/Cargo.toml")


def test_under_a_wide_requirement_only_the_lock_moves(repo, registry, pin):
    registry.publish("k", "0.1.0 0.3.0")
    pin("a", {"k": ">=0.1"}, "k 0.1.0")
    before = repo.snapshot()
    assert (repo.guards("upgrade").status, versions(repo, "a")) == (0, {"k": "0.3.0"})
    assert repo.changed_since(before) == ["a/Cargo.lock"]


def test_a_lock_follows_a_copy_in_its_manifest(repo, registry, user):
    registry.publish("k", "1.0.0 2.0.0")
    user("a", k="1.0.0")
    user("b", k="1.0.0")
    repo.write(
        "guards.toml",
        """
        [[pin-copies]]
        name = "k"
        source = { file = "a/Cargo.toml", key = "dependencies.k" }
        copies = [{ paths = ["b/Cargo.toml"], key = "dependencies.k" }]
        """,
    )
    assert (repo.guards("upgrade", "--in", "a").status, held(repo, "k", "ab")) == (0, ["2.0.0"] * 2)


def test_the_report_names_the_release_that_the_locks_got(repo, registry, pin):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("k", "2.1.0", {"absent": "1"})
    pin("a", {"k": "1"}, "k 1.0.0")
    result = repo.guards("upgrade", "--no-build")
    assert (versions(repo, "a"), "k 1 → 2.0.0" in result.stdout) == ({"k": "2.0.0"}, True)


def test_a_range_that_must_not_be_required_may_still_come_in_transitively(repo, registry, pin):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("n", "1.0.0")
    registry.publish("n", "2.0.0", {"k": "2"})
    pin("a", {"k": "1", "n": "1"}, "k 1.0.0", "n 1.0.0")
    pin("b", {"k": "=1.0.0"}, "k 1.0.0")
    repo.write("guards.toml", "[[manifest-parity]]\n")
    assert repo.guards("upgrade", "--no-build").status == 0
    assert (versions(repo, "a"), repo.guards().status) == ({"k": "1.0.0 2.0.0", "n": "2.0.0"}, 0)


def test_a_dry_run_does_not_take_an_uncached_crate_for_a_missing_one(repo, registry, pin, served):
    registry.publish("k", "1.0.0")
    registry.publish("new", "1.0.0")
    registry.publish("k", "2.0.0", {"new": "1"})
    pin("a", {"k": "1"}, "k 1.0.0")
    assert repo.cargo("a", "update").status == 0
    result = repo.guards("upgrade", "--dry-run")
    assert ("k 1 → 2.0.0" in result.stdout, result.stderr) == (True, "")


def test_a_workspace_that_never_built_is_named_with_the_command(repo, registry, user):
    registry.publish("k", "1.0.0 2.0.0")
    user("a", "broken", k="1.0.0")
    user("b", k="1.0.0")
    said = repo.guards("upgrade").stderr
    assert (said.count("not verified"), "`cargo check --workspace" in said) == (1, True)
    assert "[build] in guards.toml" in repo.guards("explain", "build").stdout
