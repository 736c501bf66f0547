"""`workspaces --since` and `each`."""

import pytest

from tests.support.cargo import posix_only


@pytest.fixture
def chain(repo):
    """`top` builds `mid`, which builds a member of `libs`. `patched` takes `fork` as a patch."""
    repo.write("libs/Cargo.toml", '[workspace]\nmembers = ["*"]\npackage.version = "0.1.0"\n')
    repo.package("libs/low")
    repo.edit("libs/low/Cargo.toml", 'version = "0.1.0"', "version.workspace = true")
    repo.package("libs/other")
    repo.workspace("fork")
    tests = '[dev-dependencies]\nkit = { path = "../kit" }\n'
    repo.workspace("mid", 'low = { path = "../libs/low" }', more=tests)
    repo.workspace("kit", more='[lib]\npath = "../shared/lib.rs"\n')
    repo.workspace("apps/top", 'mid = { path = "../../mid" }')
    patch = '[patch.crates-io]\nfork = { path = "../../fork" }\n'
    repo.workspace("apps/patched", 'fork = "0.1"', more=patch)
    repo.write("apps/top/rust-toolchain", "stable\n")
    repo.commit()
    return repo


def reached(repo, revision="HEAD"):
    result = repo.guards("workspaces", "--since", revision, "--format", "json")
    return " ".join(each["folder"] for each in result.json["workspaces"])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("libs/low/src/lib.rs", "apps/top libs mid"),
        ("libs/low/data/new.txt", "apps/top libs mid"),
        ("libs/other/src/lib.rs", "libs"),
        ("libs/Cargo.toml", "apps/top libs mid"),
        ("mid/Cargo.lock", "mid"),
        ("kit/src/lib.rs", "kit mid"),
        ("shared/lib.rs", "kit mid"),
        ("fork/src/lib.rs", "apps/patched fork"),
        ("apps/.cargo/config.toml", "apps/patched apps/top"),
        ("mid/.cargo/config.toml", "mid"),
        ("apps/rust-toolchain.toml", "apps/patched"),
        ("README.md", ""),
    ],
)
def test_what_a_change_reaches(chain, path, expected):
    old = chain.read(path) if (chain.root / path).exists() else ""
    chain.write(path, f"{old}\n# changed\n")
    assert reached(chain) == expected
    chain.commit()
    assert (reached(chain), reached(chain, "HEAD~")) == ("", expected)


def test_a_deleted_or_moved_file_reaches_its_old_users(chain):
    chain.git("mv", "fork/src/lib.rs", "kit/src/moved.rs")
    assert reached(chain) == "apps/patched fork kit mid"
    chain.commit()
    chain.git("rm", "-rq", "libs/low")
    assert reached(chain) == "apps/top libs mid"


def test_only_the_branchs_own_changes_count(chain):
    chain.git("switch", "-qc", "work")
    chain.git("switch", "-q", "main")
    chain.write("fork/src/lib.rs", "// changed")
    chain.commit()
    chain.git("switch", "-q", "work")
    assert (reached(chain, "main"), chain.guards("workspaces", "--since", "no").status) == ("", 2)


@posix_only
def test_each_keeps_output_apart_and_fails_if_any_does(chain):
    script = 'n=${PWD##*/}; echo "$n 1"; sleep 0.1; printf "$n 2" >&2; test $n != mid'
    result = chain.guards("each", "--jobs", "6", "--", "sh", "-c", script)
    assert result.status == 1
    assert "--- mid: failed with status 1\nmid 1\nmid 2\n" in result.stdout
    assert "--- apps/top: ok\ntop 1\ntop 2\n" in result.stdout
    assert result.stdout.endswith("6 workspaces: 5 ok, 1 failed: mid\n")


@posix_only
def test_each_runs_only_where_a_change_reaches(chain):
    chain.write("libs/other/src/lib.rs", "// changed")
    result = chain.guards("each", "--since", "HEAD", "--", "touch", "ran")
    ran = [path.parent.name for path in chain.root.rglob("ran")]
    assert (result.status, ran) == (0, ["libs"])
    assert chain.guards("each", "--", "no-such-program").status == 2


@posix_only
def test_a_change_reaches_through_links_configs_and_templates(chain):
    chain.write("common/rust-toolchain", "stable\n")
    (chain.root / "fork/rust-toolchain").symlink_to("../common/rust-toolchain")
    chain.write("kit/.cargo/config.toml", '[build]\ntarget = "../targets/chip.json"\n')
    chain.write("libs/other/templates/new/Cargo.toml", "{{ template }}")
    chain.write("guards.toml", 'exclude = ["libs/other/templates"]\n')
    chain.commit()
    for path, expected in (
        ("common/rust-toolchain", "fork"),
        ("targets/chip.json", "kit"),
        ("libs/other/templates/new/src/lib.rs", "libs"),
    ):
        chain.write(path, "changed\n")
        assert reached(chain) == expected
        chain.commit()
