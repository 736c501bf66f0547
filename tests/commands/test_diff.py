"""`guards diff`, and the same terms in the reports of a fix."""

from typing import get_args

import pytest

from guards.fix_result import LeftKind
from tests.support.cargo import posix_only
from tests.support.index import held
from tests.support.locks import entry, lock_text, locked_workspace

GIT = "git+https://example.invalid/g?branch=main#"


def lock(repo, folder, *entries, version="0.1.0"):
    names = [text.split('"')[1] for text in entries]
    repo.write(f"{folder}/Cargo.lock", lock_text(entry(folder, version, None, names), *entries))


def facts(result):
    return [(c["kind"], c["name"], c["from"], c["to"], c["local"]) for c in result.json["changes"]]


def test_every_kind_of_change(repo):
    old = [entry(name, "1.1.0") for name in ("down", "gone", "moved", "sum", "up")]
    lock(repo, "a", *old, entry("g", "1.0.0", GIT + "a" * 40))
    repo.commit()
    new = [entry("down", "1.0.0"), entry("new", "1.0.0"), entry("up", "1.2.0")]
    new += [entry("moved", "1.1.0", GIT + "b" * 40), entry("g", "1.0.0", GIT + "b" * 40)]
    lock(repo, "a", *new, entry("sum", "1.1.0").replace("0" * 64, "1" * 64), version="0.2.0")
    result = repo.guards("diff", "--format", "json")
    assert (result.status, facts(result)) == (
        0,
        [
            ("edges", "a", "gone", "new", True),
            ("upgraded", "a", "0.1.0", "0.2.0", True),
            ("downgraded", "down", "1.1.0", "1.0.0", False),
            ("commit", "g", "a" * 40, "b" * 40, False),
            ("removed", "gone", "1.1.0", None, False),
            ("source", "moved", "crates.io", GIT[:-1], False),
            ("added", "new", None, "1.0.0", False),
            ("checksum", "sum", "0" * 64, "1" * 64, False),
            ("upgraded", "up", "1.1.0", "1.2.0", False),
        ],
    )
    lead, _, folded = repo.guards("diff", "--format", "markdown").stdout.partition("<details>")
    assert [
        n for n in ("new", "moved", "sum", "g", "down", "up", "gone") if f"`{n}" not in lead
    ] == ["up", "gone"]
    assert "`up` 1.1.0 → 1.2.0" in folded


def test_equal_changes_are_one_fact_with_who_brings_it_and_its_advisories(repo, advisory_db):
    folders = [f"w{number}" for number in range(40)]
    for folder in folders:
        lock(repo, folder, entry("p", "1.0.0"))
    repo.commit()
    for folder in folders:
        own = entry(folder, "0.1.0", None, ["p"])
        repo.write(
            f"{folder}/Cargo.lock",
            lock_text(own, entry("k", "1.0.0"), entry("p", "1.1.0", needs=["k"])),
        )
    gained, lost = advisory_db.write("k"), advisory_db.write("p", ">=1.1")
    document = repo.guards("diff", "--format", "json").json
    assert [(c["name"], len(c["locks"])) for c in document["changes"]] == [("k", 40), ("p", 40)]
    assert [[a["id"] for a in document["advisories"][key]] for key in ("gained", "lost")] == [
        [gained],
        [lost],
    ]
    text = repo.guards("diff").stdout
    assert ("k  1.0.0  for p  (40 locks" in text, len(text.splitlines())) == (True, 10)
    assert "w39" in repo.guards("diff", "--all").stdout


@pytest.mark.parametrize(
    ("arguments", "old", "new"),
    [
        ([], 2, 3),
        (["main"], 1, 3),
        (["main", "HEAD"], 1, 2),
        (["main..HEAD"], 1, 2),
        (["--since", "main"], 0, 3),
        (["main...HEAD"], 0, 2),
    ],
)
def test_revisions(repo, arguments, old, new):
    for minor in range(4):
        if minor == 2:
            repo.git("switch", "-qc", "side", "HEAD~")
        locked_workspace(repo, "a", f"k 1.{minor}.0")
        if minor < 3:
            repo.commit()
    result = repo.guards("diff", *arguments, "--format", "json")
    assert facts(result) == [("upgraded", "k", f"1.{old}.0", f"1.{new}.0", False)]


def test_a_lock_that_cannot_be_read_is_no_empty_diff(agreed):
    assert agreed.guards("diff").stdout == "no change in 4 locks\n"
    agreed.write("ex/a/Cargo.lock", "[[package\n")
    result = agreed.guards("diff", "--format", "json")
    assert (result.status, facts(result), result.json["left"][0]["paths"]) == (
        1,
        [],
        ["ex/a/Cargo.lock"],
    )


@posix_only
def test_markdown_fits_a_comment_and_keeps_names_inert(repo):
    repo.commit()
    crates = [entry(f"crate-{number:030}", "1.0.0") for number in range(1500)]
    repo.write("@team <b>/Cargo.lock", lock_text(*crates))
    text = repo.guards("diff", "--format", "markdown").stdout
    assert (len(text.encode()) <= 65_536, "did not fit" in text) == (True, True)
    assert ("<b>" in text, " @team" in text) == (False, False)


@pytest.mark.parametrize(
    "command", [["align"], ["bump"], ["repin", "k", "--version", "1.1.0"], ["--fix"]], ids=str
)
def test_a_preview_the_fix_and_the_diff_agree(repo, registry, pin, command):
    registry.publish("k", "1.0.0 1.1.0")
    pin("ab", {"k": "1"}, "k 1.1.0")
    pin("c", {"k": "1.1" if command == ["--fix"] else "1"}, "k 1.0.0")
    repo.commit()
    before = repo.snapshot()
    assert "cargo was not asked" in repo.guards(*command, "--dry-run", env={"CARGO": "none"}).stdout
    assert "`k` 1.0.0 → 1.1.0" in repo.guards(*command, "--preview", "--format", "markdown").stdout
    preview = repo.guards(*command, "--preview", "--format", "json")
    assert (preview.status, repo.changed_since(before)) == (0, [])
    real = repo.guards(*command, "--format", "json")
    assert preview.json | {"mode": "write", "notes": real.json["notes"]} == real.json
    assert real.json["changes"] == repo.guards("diff", "--format", "json").json["changes"]
    assert (real.json["files"], held(repo, "k")) == (repo.changed_since(before), ["1.1.0"] * 3)


def test_a_preview_foretells_a_refusal(repo, registry, pin):
    registry.publish("k", "1.0.0")
    pin("a", {"k": "1"}, "k 1.0.0")
    result = repo.guards("repin", "k", "--version", "1.9.0", "--preview", "--format", "json")
    assert (result.status, [(x["kind"], x["paths"]) for x in result.json["left"]]) == (
        1,
        [("unresolved", ["a/Cargo.lock"])],
    )


@pytest.mark.parametrize(("old", "new"), [("1", "12"), ("12", "2"), ("12", "12")])
def test_a_members_move_to_another_range_is_an_upgrade_whatever_the_lock_keeps(repo, old, new):
    def write(direct, held):
        copies = (entry("k", f"{major}.0.0") for major in held)
        member = entry("a", "0.1.0", None, [f"k {direct}.0.0"])
        repo.write("a/Cargo.lock", lock_text(member, *copies))

    repo.workspace("a")
    write(1, old)
    repo.commit()
    write(2, new)
    assert ("upgraded", "k", "1.0.0", "2.0.0", False) in facts(
        repo.guards("diff", "--format", "json")
    )


def test_an_advisory_is_cleared_only_where_its_release_has_left_a_lock(repo, advisory_db):
    advisory_db.add("k", ">=1.0.1")
    for folder in ("deleted", "git", "patched"):
        locked_workspace(repo, folder, "k 1.0.0")
    repo.commit()
    (repo.root / "deleted/Cargo.lock").unlink()
    lock(repo, "git", entry("k", "1.0.0", GIT + "a" * 40))
    lock(repo, "patched", entry("k", "1.0.1"))
    lost = repo.guards("diff", "--format", "json").json["advisories"]["lost"]
    assert [each["locks"] for each in lost] == [["patched/Cargo.lock"]]


def test_the_kinds_of_what_is_left_keep_their_names():
    assert set(get_args(LeftKind)) >= {
        *("allowed-not-bumped", "behind-symlink", "blocked", "cannot-read", "changed-meanwhile"),
        *(
            "conflict-stays",
            "edits-undo-each-other",
            "no-lock-to-bump",
            "no-rest",
            "no-row-written",
        ),
        *("not-accepted", "old-copy-stays", "refused", "sparse-checkout", "still-affected"),
        *("still-found", "unresolved", "would-add-error"),
    }


def test_a_migration_leads_with_its_source_and_version_and_says_what_is_still_open(
    repo, advisory_db
):
    lock(repo, "a", entry("core", "0.2.1", None), entry("k", "1.0.0"), entry("n", "1.0.0"))
    lock(repo, "b", entry("k", "1.0.0"))
    repo.commit()
    lock(repo, "a", entry("core", "0.3.1"), entry("k", "1.1.0"), entry("n", "2.0.0"))
    advisory_db.write("k", ">=1.1")
    lead = repo.guards("diff", "--format", "markdown").stdout.partition("<details>")[0]
    facts = "`core` 0.2.1 from a path → 0.3.1 from crates.io", "`n` 1.0.0 → 2.0.0, for a"
    assert [
        f for f in (*facts, "still in 1 other lock", "nothing was built") if f not in lead
    ] == []


def test_a_lock_that_has_moved_is_compared_with_itself(repo):
    locked_workspace(repo, "x/a", "k 1.5.0")
    repo.commit()
    repo.git("mv", "x", "y")
    locked_workspace(repo, "y/a", "k 1.0.0")
    assert facts(repo.guards("diff", "--format", "json")) == [
        ("downgraded", "k", "1.5.0", "1.0.0", False)
    ]


def test_what_is_excluded_is_named_and_what_is_not_checked_out_is_unchanged(agreed):
    agreed.git("sparse-checkout", "set", "ex/a", "ex/b")
    locked_workspace(agreed, "ex/a", "syn 2.0.0")
    agreed.write("guards.toml", 'exclude = ["ex/a"]')
    assert (
        agreed.guards("diff").stdout
        == "changed too, but excluded by the config: ex/a/Cargo.lock\nno change in 1 lock\n"
    )
