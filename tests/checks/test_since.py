import shlex

from tests.support.locks import locked_workspace


def new_since(repo, revision, *arguments, **options):
    result = repo.check("lock-parity", "--since", revision, *arguments, **options)
    assert result.status == int(bool(result.findings))
    return [(code, paths) for code, _, paths in result.summary]


def drift_at(*folders):
    return [("lock-parity/version", [f"{folder}/Cargo.lock" for folder in folders])]


def test_old_drift_and_moved_lines_are_not_new(drifted):
    drifted.write("ex/d/Cargo.lock", "# one\n# two\n" + drifted.read("ex/d/Cargo.lock"))
    result = drifted.guards("lock-parity", "--since", "main")
    base = drifted.git("rev-parse", "HEAD")
    assert result.status == 0
    assert result.stdout.endswith(f"since main ({base[:10]}); 1 older place left out\n")
    assert drifted.check("lock-parity", "--since=main").json["since"] == {"base": base, "known": 1}


def test_one_more_lock_on_the_wrong_version_is_new(drifted):
    locked_workspace(drifted, "ex/e", "syn 2.0.2")
    assert new_since(drifted, "HEAD") == drift_at("ex/e")
    assert new_since(drifted, "HEAD", "--staged") == []
    drifted.commit()
    assert new_since(drifted, "HEAD~1", "--staged") == drift_at("ex/e")
    assert new_since(drifted, "HEAD~2", "--rev", "HEAD~1") == drift_at("ex/d")


def test_another_wrong_version_in_the_same_lock_is_new(drifted):
    locked_workspace(drifted, "ex/d", "syn 2.0.1")
    assert new_since(drifted, "HEAD") == drift_at("ex/d")


def test_the_base_is_the_merge_base(drifted):
    drifted.git("branch", "topic")
    locked_workspace(drifted, "ex/d", "syn 2.0.3")
    drifted.commit()
    drifted.git("switch", "-q", "topic")
    drifted.commit("on the topic")
    assert new_since(drifted, "main") == []


def test_what_a_merge_in_progress_brings_is_not_new(drifted):
    drifted.git("switch", "-qc", "topic", "HEAD~1")
    drifted.commit("on the topic")
    drifted.git("merge", "--no-commit", "main")
    assert new_since(drifted, "main", "--staged") == []


def test_a_renamed_file_is_not_new_but_a_copy_is(drifted):
    drifted.write("broken/Cargo.toml", "[package")
    drifted.commit()
    (drifted.root / "broken").rename(drifted.root / "still-broken")
    (drifted.root / "ex").rename(drifted.root / "demos")
    assert new_since(drifted, "HEAD") == []
    locked_workspace(drifted, "demos/e", "syn 2.0.2")
    assert new_since(drifted, "HEAD") == drift_at("demos/e")


def test_a_file_may_be_edited_as_it_is_renamed(drifted):
    drifted.git("rm", "-rq", "ex/d")
    locked_workspace(drifted, "ex/renamed", "syn 2.0.2")
    assert new_since(drifted, "HEAD") == []
    locked_workspace(drifted, "ex/renamed", "syn 2.0.1")
    assert new_since(drifted, "HEAD") == drift_at("ex/renamed")


def test_of_equal_places_in_one_file_the_added_one_is_new(repo):
    repo.write("pin.toml", 'v = "v2"')
    repo.write(
        "guards.toml",
        """
        [[pin-copies]]
        name = "v"
        source = { file = "pin.toml", key = "v" }
        copies = [{ paths = ["a.md"], pattern = 'v\\d' }]
        """,
    )
    repo.write("a.md", "first v1\nlast v1\n")
    repo.commit()
    repo.write("a.md", "title\nadded v1\nfirst v1\nlast v1\n")
    (finding,) = repo.check("pin-copies", "--since", "HEAD").findings
    assert [at["line"] for at in finding["locations"]] == [2]


def test_config_findings_are_new_only_if_the_base_lacked_them(drifted):
    drifted.write(
        "guards.toml",
        """
        exclude = ["never", "ex/c"]
        allow = [
          { code = "lock-parity", subject = "never", reason = "idle" },
          { code = "lock-parity", paths = ["ex/d"], reason = "needed" },
        ]
        """,
    )
    drifted.commit()
    assert new_since(drifted, "HEAD") == []
    drifted.git("rm", "-rq", "ex/c", "ex/d")
    findings = drifted.check("lock-parity", "--since", "HEAD").findings
    assert [(f["code"], [at["found"] for at in f["locations"]]) for f in findings] == [
        ("config/no-match", [""]),
        ("config/unused-allow", ["needed"]),
    ]
    assert findings[0]["subject"] == "ex/c"


def test_a_change_that_mistypes_a_pattern_does_not_pass(drifted):
    drifted.write(
        "guards.toml", '\ufeffexclude = ["never"]\r\n[[lock-parity]]\r\npaths = ["ex"]\r\n'
    )
    drifted.commit()
    drifted.write("guards.toml", '# moved\nexclude = ["never"]\n[[lock-parity]]\npaths = ["xe"]\n')
    result = drifted.check("lock-parity", "--since", "HEAD")
    assert (result.status, result.summary) == (1, [("config/no-match", "xe", ["guards.toml"])])


def test_a_root_that_the_base_lacks_is_all_new(agreed):
    for name, version in {"a": 2, "b": 2, "c": 1}.items():
        locked_workspace(agreed, f"fresh/{name}", f"syn 2.0.{version}")
    assert new_since(agreed, "HEAD", "--root", "fresh") == drift_at("c")


def test_a_shallow_clone_is_told_a_fetch_that_works(drifted):
    drifted.git("switch", "-qc", "topic")
    locked_workspace(drifted, "ex/e", "syn 2.0.2")
    drifted.commit()
    cases = [("origin/main", "--single-branch"), ("origin/main", "--no-single-branch")]
    cases += [("main", "--single-branch"), ("HEAD~1", "--single-branch")]
    cases += [(drifted.git("rev-parse", "main"), "--single-branch")]
    for number, (revision, branches) in enumerate(cases):
        clone = f"../clone{number}"
        drifted.git("clone", "-q", "--depth=1", branches, drifted.root.as_uri(), clone)
        result = drifted.guards("--since", revision, cwd=clone)
        assert result.status == 2
        assert "shallow clone" in result.stderr
        assert "fetch-depth: 0" in result.stderr
        drifted.git(*shlex.split(result.stderr.split("run `git ")[1].split("`")[0]), cwd=clone)
        assert new_since(drifted, revision, cwd=clone) == drift_at("ex/e")


def test_unrelated_history(agreed):
    agreed.git("checkout", "-q", "--orphan", "apart")
    agreed.commit("apart")
    result = agreed.guards("--since", "main")
    assert (result.status, result.stderr) == (2, "error: `main` shares no history with HEAD\n")
