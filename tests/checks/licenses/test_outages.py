"""`guards licenses --fix` where cargo hangs, or cannot reach a source."""

import pytest

from tests.checks.licenses.helpers import configure, table
from tests.support.locks import entry, lock_text, locked_workspace


def from_git(repo, folder, url, *, is_locked=True):
    """A workspace that takes a crate of its own name from the repository."""
    crate = f"for-{folder}"
    repo.workspace(folder, f'{crate} = {{ git = "{url}", branch = "{folder}" }}')
    held = entry(crate, "0.1.0", f"git+{url}?branch={folder}#{'1' * 40}")
    if is_locked:
        repo.write(f"{folder}/Cargo.lock", lock_text(entry(folder, "0.1.0", None, [crate]), held))


def test_an_unreachable_git_source_is_one_failure_and_is_tried_once(
    repo, registry, wrapped_cargo, tmp_path
):
    url = (tmp_path / "gone").as_uri()
    from_git(repo, "a", url)
    from_git(repo, "b", url + ".git")
    from_git(repo, "c", url, is_locked=False)
    registry.publish("k", "1.0.0", package={"license": "MIT"})
    repo.workspace("d", 'k = "1"')
    configure(repo)
    cargo = wrapped_cargo()
    result = repo.guards("licenses", "--fix", env=cargo.env | {"CARGO_NET_RETRY": "0"})
    assert (result.status, sum("--offline" not in call for call in cargo.calls)) == (1, 2)
    assert result.stderr.count("no row written") == 1
    assert "no row written for for-a 0.1.0, for-b 0.1.0 and for-c" in result.stderr
    assert [row[0] for row in table(repo)] == ["k"]


def test_a_branch_that_is_gone_does_not_rule_out_the_others(repo, registry, upstream):
    source = upstream({"for-main": ""})
    from_git(repo, "gone", source.url, is_locked=False)
    from_git(repo, "main", source.url, is_locked=False)
    configure(repo)
    result = repo.guards("licenses", "--fix", env={"CARGO_NET_RETRY": "0"})
    assert "no row written for for-gone" in result.stderr
    assert [row[0] for row in table(repo)] == ["for-main"]


@pytest.mark.parametrize(
    ("misdeed", "timeout"),
    [("time.sleep(60)", "0.3"), ("sys.exit('error: failed to download from `the index`')", "60")],
    ids=["cargo hangs", "the registry is down"],
)
def test_the_fix_gives_up_after_two_waits(repo, wrapped_cargo, misdeed, timeout):
    for number in range(6):
        locked_workspace(repo, f"w{number}", "k 1.0.0", f"own{number} 1.0.0")
    configure(repo)
    cargo = wrapped_cargo(before=misdeed)
    result = repo.guards("licenses", "--fix", "--timeout", timeout, env=cargo.env)
    assert (result.status, result.stderr.count("no row written")) == (1, 1)
    assert sum("--offline" not in call for call in cargo.calls) <= 2
