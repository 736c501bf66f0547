import shutil
import sys

import pytest

from guards.cargo.semver import parse_requirement, parse_version
from guards.cargo.source import CRATES_IO
from guards.releases.advisories import Advisory
from tests.support.advisories import AdvisoryDatabase
from tests.support.cargo import posix_only
from tests.support.locks import entry, lock_text, locked_workspace


@pytest.fixture
def audited(repo):
    for folder, version in (("a", "1.0.0"), ("b", "1.0.1"), ("c", "1.0.2")):
        locked_workspace(repo, folder, f"k {version}")
    repo.write("guards.toml", "[advisories]\n")
    return repo


def found(repo, **options):
    return repo.check("advisories", **options).summary


@pytest.mark.parametrize(
    ("safe", "version", "is_affected"),
    [
        (">= 1.0.2", "1.0.2", False),
        (">= 1.0.2", "1.0.2-rc.1", True),
        (">= 1.0.2", "2.0.0-alpha", False),
        (">= 1.0.2-rc.2", "1.0.2-rc.10", False),
        (">= 0.9.12", "0.9.12+spec", False),
        ("> 0.3", "0.3.1", False),
        ("<= 0.3", "0.3.1", True),
        ("< 0.3", "0.3.0-beta", False),
        (">= 0.7.4, < 0.8", "0.8.0", True),
        ("^0.7.4", "0.7.9-beta", False),
        ("^0.7.4", "0.8.0-beta", True),
        ("1.2.3", "1.9.0", False),
        ("~1.2.3", "1.3.0", True),
        ("= 1.2.3", "1.2.4", True),
    ],
)
def test_ranges_are_plain_intervals(safe, version, is_affected):
    advisory = Advisory("id", "k", "vulnerable", "", (parse_requirement(safe),), ())
    assert advisory.affects(parse_version(version)) == is_affected


def test_one_finding_an_advisory_with_its_places_and_route(audited, advisory_db):
    own = entry("b", "0.1.0", None, ["p"])
    audited.write(
        "b/Cargo.lock", lock_text(own, entry("k", "1.0.1"), entry("p", "1.0.0", needs=["k"]))
    )
    id_ = advisory_db.add("k", ">= 1.0.2")
    result = audited.check("advisories")
    assert (result.status, result.summary) == (
        1,
        [("advisories/vulnerable", id_, ["a/Cargo.lock", "b/Cargo.lock"])],
    )
    assert result.findings[0]["notes"] == [
        "patched: >= 1.0.2",
        "a direct dependency in 1 lock",
        "through p → k in 1 lock",
    ]


def test_kinds(audited, advisory_db):
    ids = [
        advisory_db.write("k", ">1.0.0", informational=k)
        for k in ("unsound", "unmaintained", "notice")
    ]
    advisory_db.add("k", withdrawn="2025-04-01")
    result = audited.check("advisories")
    assert [f[:2] for f in result.summary] == [
        ("advisories/unsound", ids[0]),
        ("advisories/unmaintained", ids[1]),
    ]
    assert result.status == 0


@pytest.mark.parametrize(
    ("patched", "unaffected", "is_fixable"),
    [(">=2", "", False), ("", "", False), (">=2", "<1.0.1", False), (">1.0.2", "", True)],
)
def test_only_what_has_a_safe_version_in_its_range_is_fixable(
    audited, advisory_db, patched, unaffected, is_fixable
):
    advisory_db.add("k", patched, unaffected)
    assert [f["fixable"] for f in audited.check("advisories").findings] == [is_fixable]


def test_a_namesake_from_another_source_does_not_match(audited, advisory_db):
    advisory_db.add("k", ">1.0.0")
    audited.edit("a/Cargo.lock", "github.com/rust-lang/crates.io-index", "example.invalid/index")
    assert found(audited) == []


@pytest.mark.parametrize(
    ("path", "listed", "config", "left"),
    [
        ("deny.toml", '"ID"', "", ""),
        ("a/deny.toml", '{ id = "ID", reason = "r" }, { crate = "k@1" }', "", "b"),
        ("b/.cargo/audit.toml", '"ID"', "", "a"),
        ("deny.toml", '"ID"', "ignore-lists = []", "ab"),
        ("ci/list.toml", '"ID"', 'ignore-lists = ["ci/list.toml"]', ""),
        ("deny.toml", "", 'paths = ["b", "c"]', "b"),
    ],
)
def test_ignore_lists_and_paths(audited, advisory_db, path, listed, config, left):
    id_ = advisory_db.add("k", ">=1.0.2")
    audited.write(path, f"[advisories]\nignore = [{listed.replace('ID', id_)}]\n")
    audited.write("guards.toml", f"[advisories]\n{config}")
    assert [at[0] for *_, places in found(audited) for at in places] == list(left)


def test_an_ignore_list_that_is_broken_or_absent_is_reported(audited, advisory_db):
    advisory_db.add("other")
    audited.write("deny.toml", '[advisories]\nignore = "RUSTSEC-2025-9001"\n')
    audited.write("guards.toml", 'advisories.ignore-lists = ["deny.toml", "gone.toml"]')
    assert [f[:2] for f in found(audited)] == [
        ("files/unreadable", "deny.toml"),
        ("config/no-match", "gone.toml"),
    ]


@pytest.mark.parametrize("text", [None, "no front matter", '```toml\n[advisory]\nid = "X"\n```\n'])
def test_no_database_or_a_damaged_one_is_no_pass(audited, advisory_db, text):
    if text:
        (advisory_db.folder / f"crates/k/{advisory_db.add('k')}.md").write_text(text)
    result = audited.check("advisories")
    assert (result.status, [f[0] for f in result.summary]) == (1, ["advisories/no-database"])
    assert ("RUSTSEC-2025-9001.md:" in result.findings[0]["message"]) == bool(text)


@pytest.mark.parametrize("place", ["advisory-dbs/db-1", "advisory-db/db-1"])
def test_every_clone_counts_unless_one_is_named(audited, advisory_db, env, place):
    ids = [advisory_db.write(crate) for crate in ("k", "k", "other")]
    advisory_db.commit(date="2020-01-01T00:00:00Z")
    fresher = AdvisoryDatabase(advisory_db.folder.parent / place, env)
    fresher.write("k", id_=ids[0], withdrawn="2025-04-01")
    own = fresher.add("k", id_="RUSTSEC-2025-9900")
    assert [f[1] for f in found(audited)] == [ids[1], own, "advisory-db"]
    named = {"GUARDS_ADVISORY_DB": str(fresher.folder)}
    assert [f[1] for f in found(audited, env=named)] == [own]


@pytest.mark.parametrize(("denied", "status"), [("unsound", 1), ("warnings", 1), ("yanked", 0)])
def test_a_warning_that_cargo_audit_denies_is_an_error(audited, advisory_db, denied, status):
    advisory_db.add("k", ">=1.0.1", informational="unsound")
    audited.write(".cargo/audit.toml", f'[output]\ndeny = ["{denied}"]\n')
    assert audited.check("advisories").status == status
    audited.write("a/.cargo/audit.toml", "")
    assert audited.check("advisories").status == 0


def test_a_hidden_file_is_no_advisory(audited, advisory_db):
    id_ = advisory_db.add("k")
    (advisory_db.folder / f"crates/k/._{id_}.md").write_bytes(b"\0\5")
    assert [f[1] for f in found(audited)] == [id_]


def test_an_advisory_is_about_the_crate_of_one_registry(repo, advisory_db):
    own = "registry+https://example.invalid/index"
    sources = {"own": own, "sparse": f"sparse+https://any.{CRATES_IO}/"}
    for folder, source in sources.items():
        locked_workspace(repo, folder, "k 1.0.0")
        repo.edit(f"{folder}/Cargo.lock", f"registry+{CRATES_IO.url}", source)
    repo.write("guards.toml", "[advisories]\n")
    advisory_db.write("k", source=own)
    advisory_db.add("k")
    places = [[at["path"] for at in f["locations"]] for f in repo.check("advisories").findings]
    assert places == [["own/Cargo.lock"], ["sparse/Cargo.lock"]]


@pytest.mark.parametrize(
    ("path", "config"), [("b/Cargo.lock", ""), ("Cargo.Bazel.lock", 'paths = ["*.Bazel.lock"]')]
)
def test_a_lock_that_only_another_build_tool_reads_is_audited(repo, advisory_db, path, config):
    advisory_db.add("k", ">=1.0.1")
    repo.write(path, lock_text(entry("k", "1.0.0")))
    repo.write("yarn.lock", "not: toml")
    repo.write("guards.toml", f"[advisories]\n{config}")
    repo.write("placeholder/Cargo.lock", "")
    result = repo.check("advisories")
    assert len(result.json["undecided"]) == (not config)
    [finding] = result.findings
    assert (finding["locations"][0]["path"], finding["fixable"]) == (path, False)
    before = repo.snapshot()
    assert (repo.guards("advisories", "--fix").status, repo.changed_since(before)) == (1, [])


def test_since_does_not_excuse_a_missing_database(audited):
    audited.commit()
    assert audited.guards("advisories", "--since", "HEAD").status == 1


def test_a_clone_that_lost_files_fails_the_check_until_a_fetch(audited, advisory_db, tmp_path, env):
    mirror = AdvisoryDatabase(tmp_path / "mirror", env)
    mirror.write("other")
    mirror.add("k")
    audited.guards("fetch", "--url", mirror.folder)
    shutil.rmtree(advisory_db.folder / "crates/k")
    assert [f[0] for f in found(audited)] == ["advisories/no-database"]
    assert audited.guards("fetch").status == 0
    assert [f[0] for f in found(audited)] == ["advisories/vulnerable"]


@posix_only
def test_a_fetch_completes_one_that_ran_out_of_room(audited, tmp_path, env):
    mirror = AdvisoryDatabase(tmp_path / "mirror", env)
    mirror.add("other")
    audited.guards("fetch", "--url", mirror.folder)
    mirror.write("first")
    id_ = mirror.add("k", padding="text " * 100_000)
    limited = audited.run("sh", "-c", f'ulimit -f 200; "{sys.executable}" -m guards fetch')
    assert (limited.status, audited.guards("fetch").status) == (2, 0), limited
    assert [f[1] for f in found(audited)] == [id_]


def test_fetch_clones_then_updates_from_the_same_mirror(audited, tmp_path, env):
    mirror = AdvisoryDatabase(tmp_path / "mirror", env)
    mirror.add("other")
    assert "is cloned" in audited.guards("fetch", "--url", mirror.folder).stdout
    assert found(audited) == []
    id_ = mirror.add("k")
    assert "is updated" in audited.guards("fetch", "--if-configured").stdout
    assert found(audited)[0][1] == id_
    audited.write("guards.toml", "")
    shutil.move(mirror.folder, tmp_path / "away")
    assert [audited.guards("fetch", *flag).status for flag in (["--if-configured"], [])] == [0, 2]


def test_init_proposes_the_guard_where_there_is_a_database(repo, advisory_db):
    locked_workspace(repo, "a", "k 1.0.0")
    assert repo.guards("init").status == 0
    assert "[advisories]" not in repo.read("guards.toml")
    (repo.root / "guards.toml").unlink()
    advisory_db.add("k")
    assert repo.guards("init").status == 0
    assert found(repo)[0][0] == "advisories/vulnerable"


def test_a_lock_that_is_not_there_to_audit_is_undecided(audited, advisory_db):
    advisory_db.add("k", ">1.0.0")
    audited.commit()
    audited.git("sparse-checkout", "set", "b", "c")
    assert [each["path"] for each in audited.check("advisories").json["undecided"]] == [
        "a/Cargo.lock"
    ]


MEDIUM = "CVSS:3.1/AV:N/AC:H/PR:N/UI:N/S:U/C:H/I:N/A:N"
CRITICAL = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N"


@pytest.mark.parametrize(
    ("audit", "kept"),
    [
        ('[advisories]\nseverity_threshold = "medium"', "medium critical windows"),
        ('[advisories]\nseverity_threshold = "high"', "critical windows"),
        ('[target]\nos = "linux"', "medium critical"),
        ('[target]\nos = ["linux", "windows"]\narch = ["x86"]', "medium critical windows"),
    ],
)
def test_audit_toml_limits_the_severity_and_the_system(audited, advisory_db, audit, kept):
    ids = {
        "medium": advisory_db.write("k", ">= 1.0.1", cvss=MEDIUM),
        "critical": advisory_db.write("k", ">= 1.0.1", cvss=CRITICAL),
        "windows": advisory_db.add("k", ">= 1.0.1", os=["windows"]),
    }
    audited.write(".cargo/audit.toml", audit)
    assert [subject for _, subject, _ in found(audited)] == [ids[name] for name in kept.split()]


def test_a_misspelled_threshold_is_an_error_and_hides_nothing(audited, advisory_db):
    advisory_db.add("k", ">= 1.0.1", cvss=MEDIUM)
    audited.write(".cargo/audit.toml", '[advisories]\nseverity_threshold = "hihg"')
    assert [code for code, *_ in found(audited)] == ["files/unreadable", "advisories/vulnerable"]


def test_deny_makes_an_unsound_release_an_error(audited, advisory_db):
    advisory_db.add("k", ">= 1.0.1", informational="unsound")
    assert audited.check("advisories").status == 0
    audited.write("guards.toml", '[advisories]\ndeny = ["unsound"]\n')
    assert audited.check("advisories").status == 1


def test_the_advisories_on_one_pin_are_one_entry(audited, advisory_db):
    for _ in range(16):
        advisory_db.write("k", ">= 1.0.1")
    report = audited.guards("advisories").stdout
    assert (report.count("error["), len(found(audited))) == (1, 16)
    assert "k is vulnerable at 1.0.0" in report
    assert "a direct dependency in 1 lock" in report


def test_with_no_config_a_database_at_hand_leads_the_report_and_fails_nothing(agreed, advisory_db):
    assert "advisories" not in agreed.guards().stdout
    advisory_db.add("syn", ">= 2.0.4")
    result = agreed.guards()
    assert (result.status, result.stdout[:30]) == (0, "warning[advisories/vulnerable]")
    assert agreed.guards("advisories").status == 1
    locked_workspace(agreed, "ex/d", "syn 2.0.2")
    assert agreed.guards().stdout.startswith("warning[advisories/vulnerable]")
    agreed.write("guards.toml", "")
    assert "advisories" not in agreed.guards().stdout
