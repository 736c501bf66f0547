"""The `[[pin-copies]]` that `guards init` proposes."""

import pytest

from tests.commands.proposed import allowed, check, init
from tests.support.locks import locked_workspace

NIGHTLY = '[toolchain]\nchannel = "nightly-2030-01-02"\n'
WORKFLOW = ".github/workflows/ci.yml"


def copies_after(repo, source, old, new):
    """Where `--fix` would rewrite, once the source has changed."""
    repo.edit(source, old, new)
    found = [finding for finding in check(repo) if finding.guard == "pin-copies"]
    return [f"{at.path}:{at.line}" for finding in found for at in finding.locations]


def test_toolchain_copies_but_not_history_or_other_channels(repo):
    repo.write("rust-toolchain.toml", NIGHTLY)
    for folder in ("backend", "cli/templates/app", "tests", "tests/ui", "vendor/k/tests/ui"):
        repo.write(f"{folder}/rust-toolchain.toml", NIGHTLY)
    repo.write("tests/fixtures/old/rust-toolchain.toml", NIGHTLY.replace("2030", "2029"))
    repo.write("tool/rust-toolchain.toml", '[toolchain]\nchannel = "stable"\n')
    repo.write("README.md", "rustup toolchain install nightly-2030-01-02\n")
    repo.write("CHANGELOG.md", "Moved to nightly-2030-01-02.\n")
    repo.write("cli/new.rs", f'const PIN: &str = r#"{NIGHTLY}"#;\nfn t() {{ f(r#"{NIGHTLY}"#) }}')
    assert init(repo)[1] == []
    assert copies_after(repo, "rust-toolchain.toml", "01-02", "01-03") == [
        "README.md:1",
        "backend/rust-toolchain.toml:2",
        "cli/new.rs:2",
        "cli/templates/app/rust-toolchain.toml:2",
        "tests/rust-toolchain.toml:2",
        "tests/ui/rust-toolchain.toml:2",
    ]


def test_another_toolchain_is_excused(repo):
    repo.write("rust-toolchain.toml", NIGHTLY)
    repo.write("backend/rust-toolchain.toml", NIGHTLY.replace("02", "01"))
    repo.write("README.md", "cargo +nightly-2030-01-02 build\n")
    repo.write("STYLE.md", "cargo +nightly-2029-01-01 fmt\n")
    config, codes = init(repo)
    assert (allowed(config), codes) == (
        {"toolchain": ["STYLE.md", "backend/rust-toolchain.toml"]},
        [],
    )


def test_among_many_that_differ_the_copies_are_listed_by_name(repo):
    repo.write("rust-toolchain.toml", NIGHTLY)
    for day in (2, 3, 4):
        repo.write(f"{day}.md", f"nightly-2030-01-0{day}\n")
    config, _ = init(repo)
    assert (config["pin-copies"][0]["copies"][0]["paths"], allowed(config)) == (["2.md"], {})


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (WORKFLOW, 'with: {uses: some/action@1.90.0, toolchain: "1.90.0"}'),
        (WORKFLOW, "uses: dtolnay/rust-toolchain@1.90.0"),
        (WORKFLOW, "env: {RUST_VERSION: 1.90.0}"),
        (WORKFLOW, "matrix: {rust: [stable, 1.90.0], python: [1.90.0]}"),
        (".gitlab-ci.yml", "image: rust:1.90.0-slim"),
        (".devcontainer/Dockerfile", "FROM --platform=arm docker.io/library/rust:1.90.0"),
        (".devcontainer.json", '{"features": {"ghcr.io/x/rust:1": {"version": "1.90.0"}}}'),
        ("docs/install.mdx", "Run rustup default 1.90.0."),
    ],
)
def test_a_release_counts_only_where_it_names_a_toolchain(repo, path, text):
    repo.write("rust-toolchain", b"1.90.0\r\n")
    repo.write(path, text)
    assert init(repo)[1] == []
    assert copies_after(repo, "rust-toolchain", "1.90.0", "1.91.0") == [f"{path}:1"]


@pytest.mark.parametrize("oldest", ["1.80.0", "1.90.0"])
def test_the_job_for_the_oldest_compiler_does_not_follow_the_toolchain(repo, oldest):
    repo.write("rust-toolchain", "1.90.0\n")
    repo.write(".github/workflows/msrv.yml", f"toolchain: {oldest}\n")
    repo.write(
        WORKFLOW,
        f"""
        jobs:
          test:
            steps:
              - with: {{toolchain: 1.90.0}}
              - run: cargo +1.90.0 test
              - run: cargo +1.95.0 clippy
          msrv:
            steps:
              - with: {{toolchain: {oldest}}}
        """,
    )
    config, codes = init(repo)
    keys = [copies["key"] for copies in config["pin-copies"][0]["copies"]]
    assert (keys, codes) == (["jobs.test.steps[*].with.toolchain", "jobs.test.steps[1].run"], [])
    moved = copies_after(repo, "rust-toolchain", "1.90.0", "1.91.0")
    assert moved == [f"{WORKFLOW}:4", f"{WORKFLOW}:5"]


@pytest.mark.parametrize("broken", ["rust-toolchain.toml", WORKFLOW])
def test_a_file_that_cannot_be_read_is_named_and_not_guessed_at(repo, broken):
    repo.write("rust-toolchain.toml", NIGHTLY)
    repo.write(WORKFLOW, "toolchain: nightly-2030-01-02\n")
    repo.write(broken, repo.read(broken) + "[\n")
    assert init(repo) == ({}, [])
    assert "cannot be read" in repo.read("guards.toml")
    assert broken in repo.read("guards.toml")


def test_a_toolchain_with_no_copies_needs_no_entry(repo):
    repo.write("rust-toolchain", "1.90.0")
    repo.write(".github/tool/Cargo.toml", '[workspace.package]\nrust-version = "1.90.0"')
    assert init(repo)[0] == {}


def test_repin_moves_the_copies_of_a_shared_pin_in_docs_and_scaffolds(repo):
    for folder in (".", "a", "b"):
        repo.workspace(folder, 'rt-core = "0.3.1"\nrt-io = "0.3.1"')
    copies = {
        "README.md": 'rt-core = "0.3.1"\nmy-rt-core = "0.3.1"\n',
        "docs/io.md": 'rt-io = { features = ["net"], version = "^0.3.1" }\n',
        "cli/templates/Cargo.toml.j2": 'name = "{{ name }}"\nrt-core  = "0.3.1"\n',
        "cli/new.rs": 'const RT: &str = "0.3.1";\nconst OWN: &str = "0.3.1";\n',
        "cli/write.rs": r'format!("rt-core = \"{RT}\"\nown = \"{OWN}\"")',
        "docs/old.md": 'rt-core = "0.2"\n',
        "CHANGELOG.md": 'rt-core = "0.3.1"\n',
        "tests/parse.rs": 'rt-core = "0.3.1"\n',
    }
    for path, text in copies.items():
        repo.write(path, text)
    assert init(repo)[1] == []
    diff = repo.guards("repin", "rt-core", "--version", "0.4.0", "--dry-run").stdout
    added = [line[1:] for line in diff.split("\n") if line.startswith("+")]
    assert sorted(set(added) - {'rt-io = "0.4.0"', 'rt-core = "0.4.0"'}) == [
        *(f"++ b/{path}" for path in ("Cargo.toml", "README.md", "a/Cargo.toml", "b/Cargo.toml")),
        *(f"++ b/{path}" for path in ("cli/new.rs", "cli/templates/Cargo.toml.j2", "docs/io.md")),
        'const RT: &str = "0.4.0";',
        'rt-core  = "0.4.0"',
        'rt-io = { features = ["net"], version = "^0.4.0" }',
    ]


def test_copies_of_the_minimum_rust_are_checked_and_follow(repo):
    repo.workspace(".")
    repo.edit("Cargo.toml", "edition", 'rust-version = "1.82.0"\nedition')
    repo.workspace("tool")
    job = "jobs:\n  msrv:\n    steps:\n      - with:\n          toolchain: 1.82.0\n"
    left_alone = {
        "CHANGELOG.md": "The MSRV is 1.70.\n",
        "docs/support.md": "MSRV of v1: see below, 1.60\nOur MSRV was 1.60. The MSRV is 1.70.\n",
        "tool/README.md": "It needs Rust 1.60 or newer.\n",
    }
    files = {"README.md": "It needs Rust `1.75+`.\n", ".github/workflows/ci.yml": job}
    for path, text in (files | left_alone).items():
        repo.write(path, text)
    repo.guards("init")
    assert [places for *_, places in repo.check("pin-copies").summary] == [["README.md"]]
    repo.edit("Cargo.toml", "1.82.0", "1.85.1")
    assert repo.guards("pin-copies", "--fix").status == 0
    assert repo.read("README.md") == "It needs Rust `1.85+`.\n"
    assert repo.read(".github/workflows/ci.yml") == job.replace("1.82.0", "1.85.1")
    assert {path: repo.read(path) for path in left_alone} == left_alone


def test_each_workspace_with_a_lock_must_be_known_to_dependabot(repo):
    for folder in ("a", "b", "examples/x", "tests/case", "web"):
        locked_workspace(repo, folder)
    repo.workspace("lockless")
    repo.write(
        ".github/dependabot.yml",
        """
        updates:
          - package-ecosystem: cargo
            directories: ["/a/", "/examples/*"]
          - {package-ecosystem: cargo, directory: b}
          - {package-ecosystem: npm, directory: /web}
        """,
    )
    repo.guards("init")
    assert repo.check("name-lists").summary == [("name-lists/missing", "/web", ["web/Cargo.toml"])]
