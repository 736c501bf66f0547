"""`guards why` and `guards workspaces`."""

from tests.support.locks import entry, lock_text, locked_workspace


def test_workspaces_that_hold_a_crate_alike_are_grouped(repo, registry):
    registry.publish("syn", "2.0.1 2.0.2")
    registry.publish("derive", "1.0.0", {"syn": "2"})
    registry.publish("serde", "1.0.0", {"derive": "1"})
    repo.workspace("lib/host", 'parser = { package = "syn", version = "2.0" }')
    for name in "abcd":
        repo.workspace(f"ex/{name}", 'host = { path = "../../lib/host" }\nserde = "1"')
        repo.lock(f"ex/{name}", "syn@2.0.1")
    repo.workspace("ex/e", 'serde = "1"')
    repo.lock("ex/e")
    assert repo.guards("why", "syn").stdout == (
        "syn 2.0.1 from crates.io, in 4 workspaces\n"
        "  (4 members) -> host -> syn\n"
        "    requires 2.0  lib/host/Cargo.toml:7\n"
        "    in 4 workspaces  ex/a, ex/b, and 2 more\n"
        "  also needed by derive\n"
        "\n"
        "syn 2.0.2 from crates.io, in 1 workspace\n"
        "  e -> serde -> derive -> syn\n"
        "    in 1 workspace  ex/e\n"
        "\n"
        "syn is declared but not locked in 1 workspace\n"
        "  host -> syn\n"
        "    requires 2.0  lib/host/Cargo.toml:7\n"
        "    in 1 workspace  lib/host\n"
    )
    assert "      ex/d\n" in repo.guards("why", "syn", "--all").stdout
    assert "lib/host/Cargo.toml's name for `syn`" in repo.guards("why", "parser").stderr


def test_two_versions_a_dev_dependency_and_a_patch(repo, registry):
    registry.publish("k", "0.9.0 1.0.0")
    repo.workspace("fork", name="k", version="1.0.5")
    more = (
        '[dev-dependencies]\nold = { package = "k", version = "0.9" }\n'
        '[patch.crates-io]\nk = { path = "../fork" }\n'
    )
    repo.workspace("app", 'k = "1"', more=more)
    repo.lock("app")
    repo.lock("fork")
    assert [
        (held["version"], held["source"], r["chain"], r["kind"], r["requirement"], r["patch"])
        for held in repo.check("why", "k").json["held"]
        for r in held["routes"]
    ] == [
        ("1.0.5", "path fork", [], "normal", None, None),
        ("1.0.5", "path fork", ["k"], "normal", "1", "path fork"),
        ("0.9.0", "crates.io", ["k"], "dev", "0.9", None),
    ]
    assert "    patched to path fork  app/Cargo.toml:13\n" in repo.guards("why", "k@1").stdout


def test_a_cycle_and_an_entry_that_nothing_leads_to(repo):
    repo.workspace("app", 'a = "1"')
    cycle = entry("a", "1.0.0", needs=["b"]), entry("b", "1.0.0", needs=["a"])
    own = entry("app", "0.1.0", None, ["a"])
    repo.write("app/Cargo.lock", lock_text(own, *cycle, entry("stray", "1.0.0")))
    assert "  app -> a -> b\n" in repo.guards("why", "b").stdout
    assert "  no member leads to it\n" in repo.guards("why", "stray").stdout


def test_a_crate_or_version_that_nobody_holds(drifted):
    assert [h["version"] for h in drifted.check("why", "syn@2.0.2").json["held"]] == ["2.0.2"]
    for asked, hint in {"sym": "did you mean `syn`?", "syn@2.1": "only 2.0.2 and 2.0.3"}.items():
        result = drifted.guards("why", asked)
        assert (result.status, result.stdout) == (2, "")
        assert hint in result.stderr


def test_workspaces(drifted):
    drifted.workspace("no lock/é", name="e")
    drifted.workspace("no lock/f")
    drifted.write("Cargo.toml", '[workspace]\nmembers = ["member"]\nexclude = ["ex", "no lock"]')
    drifted.package("member")
    drifted.write("guards.toml", 'exclude = ["ex/b"]')
    folders = ["", "ex/a/", "ex/c/", "ex/d/", "no lock/f/", "no lock/é/"]
    assert drifted.guards("workspaces").stdout == "".join(f"{f}Cargo.toml\n" for f in folders)
    folders.remove("ex/c/")
    distinct = drifted.guards("workspaces", "--distinct", "-0", cwd="ex")
    assert (distinct.status, distinct.stdout) == (0, "".join(f"{f}Cargo.toml\0" for f in folders))


def test_distinct_tells_commits_apart(repo):
    for name, commit in {"a": "1", "b": "2", "c": "2"}.items():
        locked_workspace(repo, name)
        forked = entry("k", "1.0.0", f"git+https://example.com/k#{commit * 40}")
        repo.write(f"{name}/Cargo.lock", lock_text(entry(name, "0.1.0", None), forked))
    assert repo.guards("workspaces", "--distinct").stdout == "a/Cargo.toml\nb/Cargo.toml\n"


def test_a_list_that_may_lack_something_fails(agreed):
    agreed.write("ex/b/Cargo.toml", "[package")
    for command in (["workspaces"], ["why", "syn"]):
        result = agreed.guards(*command)
        assert result.status == 1
        assert "ex/a" in result.stdout
        assert "cannot read ex/b/Cargo.toml:1" in result.stderr


def test_a_version_may_be_written_as_a_requirement_or_a_tag_is(drifted):
    wanted = drifted.guards("why", "syn@2.0.2").stdout
    assert wanted.startswith("syn 2.0.2 ")
    assert [drifted.guards("why", f"syn@{mark}2.0.2").stdout for mark in "=v"] == [wanted] * 2
