import pytest

from tests.checks.configured import summary
from tests.support.locks import versions


@pytest.fixture
def published(repo, registry):
    registry.publish("art", "0.2.0 0.2.1")
    repo.write("Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["art", "user"]')
    repo.package("art", version="0.2.1", more='[dev-dependencies]\nart = { path = "." }')
    repo.package("user", 'art = "0.2.1"')
    repo.workspace("ex", 'user = { path = "../user" }')
    repo.lock(".")
    repo.lock("ex")
    repo.write("guards.toml", '[[published-crates]]\npath = "art"')
    return repo


def test_its_own_workspace_rightly_lists_the_member(published):
    result = published.check()
    assert result.summary == []
    assert result.json["guards"]["published-crates"] == {"crates": 1, "pins": 2, "locks": 2}


@pytest.mark.parametrize(
    ("requirement", "is_wrong"),
    [("=0.2.1", False), (">=0.2.1, <0.4", False), ("0.2", True), ("*", True), (">0.2.1", True)],
)
def test_the_in_tree_version_is_the_lower_bound(published, requirement, is_wrong):
    published.package("user", f'art = "{requirement}"')
    expected = [("published-crates/requirement", "art", ["user/Cargo.toml"])]
    assert summary(published, "published-crates") == expected * is_wrong


def test_a_path_consumer_shows_in_every_lock_and_repin_fixes_it(published):
    published.package("user", 'art = { path = "../art" }')
    published.lock(".")
    published.lock("ex")
    assert published.check().summary == [
        ("published-crates/source", "art", ["user/Cargo.toml"]),
        ("published-crates/lock-source", "art", ["Cargo.lock", "ex/Cargo.lock"]),
    ]
    assert published.guards("repin", "art", "--version", "0.2.1").status == 0
    assert published.check().summary == []
    assert versions(published, "ex") == {"art": "0.2.1"}


def test_an_unpublished_bump_gets_the_order_of_the_steps(published):
    published.edit("art/Cargo.toml", "0.2.1", "0.2.2")
    findings = published.check("published-crates").findings
    assert [f["code"].partition("/")[2] for f in findings] == ["requirement", "lock-version"]
    assert all("bump, publish, move the requirement, relock" in f["help"] for f in findings)


def test_a_folder_without_a_package_has_not_passed(published):
    published.write("guards.toml", '[[published-crates]]\npath = "gone"')
    assert published.check().summary == [("config/no-match", "gone", ["guards.toml"])]


@pytest.mark.parametrize("broken", ["base/Cargo.toml", "base/art/Cargo.toml"])
def test_an_excluded_crate_must_still_be_readable_with_its_root(repo, broken):
    repo.write("guards.toml", 'exclude = ["base"]\n[[published-crates]]\npath = "base/art"')
    repo.write("base/Cargo.toml", '[workspace]\nmembers = ["art"]\npackage.version = "1.0.0"')
    repo.write("base/art/Cargo.toml", '[package]\nname = "art"\nversion.workspace = true')
    repo.workspace("ex", 'art = "1.0.0"')
    assert summary(repo, "published-crates") == []
    repo.write(broken, "[package")
    assert summary(repo, "published-crates") == [("files/unreadable", broken, [broken])]
