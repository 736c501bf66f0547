"""`policy`, with the real cargo-deny as the judge of what a deny.toml means."""

import json

import pytest

from tests.checks.licenses.helpers import NAMES_ONLY, configure, found, report, undecided
from tests.support.locks import CRATES_IO, entry, lock_text, locked_workspace

POLICY = 'policy = "deny.toml"'
EXPRESSIONS = [
    *("MIT", "mit", "ISC", "Zlib", "MIT OR ISC", "MIT AND ISC", "MIT/Zlib", "ISC / Zlib"),
    *("MIT or ISC", "ISC AND Zlib OR MIT", "MIT OR ISC AND Zlib", "(MIT OR ISC) AND Zlib"),
    *("ISC AND Zlib/MIT", "((MIT))", "(MIT OR Apache-2.0) AND (ISC OR Unicode-3.0)"),
    *("Apache-2.0", "Apache-2.0 WITH LLVM-exception", "Apache-2.0 WITH LLVM-exception OR MIT"),
    *("Apache-1.0+", "Apache-1.1+ WITH LLVM-exception", "Apache-2.0+", "MPL-1.1", "MPL-1.1+"),
    *("MPL-2.0+", "MIT+", "CC-BY-3.0+", "CC-BY-SA-3.0+", "BSD-2-Clause+", "LicenseRef-own"),
    *("GPL-2.0", "GPL-2.0+", "GPL-2.0-only", "GPL-2.0-only+", "GPL-2.0-or-later", "GPL-3.0-only"),
    *("GPL-3.0-or-later", "LGPL-2.1+", "GPL-2.0-only WITH Classpath-exception-2.0"),
    *("LicenseRef-Own", "DocumentRef-a:LicenseRef-own", "Nonsense", "MIT OR", "MIT AND (ISC"),
    *("NOASSERTION", "GFDL-1.3-invariants", "GFDL-1.3-invariants+", "GFDL-1.2-no-invariants"),
]
ALLOW_LISTS = [
    [],
    ["MIT"],
    [
        "ISC",
        "Zlib",
        "Apache-2.0",
        "MPL-1.1",
        "GPL-2.0",
        "BSD-3-Clause",
        "GFDL-1.3-invariants-or-later",
    ],
    ["Apache-2.0 WITH LLVM-exception", "MPL-2.0", "CC-BY-4.0", "LicenseRef-own", "GPL-3.0-only"],
    ["MIT", "Unicode-3.0", "Apache-1.0", "GPL-2.0-or-later", "LGPL-3.0-or-later"],
    ["GPL-2.0-only", "LGPL-2.1-or-later", "DocumentRef-a:LicenseRef-own", "NOASSERTION"],
    ["GPL-2.0-only WITH Classpath-exception-2.0", "GPL-3.0-or-later", "GFDL-1.3-invariants"],
]
EXCEPTIONS = """
[licenses]
allow = ["MIT"]
exceptions = [
  { crate = "c2", allow = ["ISC"] },
  { name = "c3", version = "1.1", allow = ["Zlib"] },
  { crate = "c5@1.2.3", allow = ["ISC"] },
  { crate = "c7@1.2.0", allow = ["ISC"] },
  { crate = "c11:>=1, <2", allow = ["ISC"] },
  { crate = "c11", allow = ["Zlib"] },
  { crate = "c15:2", allow = ["Apache-2.0"] },
  { crate = "c16@1.2", allow = ["Apache-2.0 WITH LLVM-exception"] },
  { crate = "c22@*", allow = ["MPL-1.1"] },
  { crate = "c23@x", allow = ["MPL-2.0"] },
  { crate = "c25@1.*", allow = ["CC-BY-4.0"] },
]
"""
SOURCES = [
    CRATES_IO,
    "registry+https://example.com/index",
    "sparse+https://example.com/sparse/",
    "git+https://example.com/team/a",
    "git+https://example.com/team/b.git?branch=main",
    "git+https://example.com/team/c/?tag=v1",
    "git+https://example.com/teammate/d?branch=master",
    "git+ssh://git@example.com:2222/team/e?rev=abc1234",
    "git+https://github.com/Some-Org/Thing?tag=v1",
    "git+https://gitlab.com/some-org/thing",
]
DENY = 'unknown-git = "deny"\nunknown-registry = "deny"\n'
SOURCE_RULES = [
    "",
    DENY,
    'unknown-git = "deny"',
    'unknown-registry = "deny"\nallow-registry = []',
    DENY + 'allow-registry = ["https://example.com/index", "https://example.com/sparse"]',
    DENY + f'allow-registry = ["{CRATES_IO}", "sparse+https://example.com/sparse/"]',
    DENY + 'allow-git = ["https://EXAMPLE.com/team/a.git", "https://example.com/team/b/"]',
    DENY + 'allow-git = ["git+http://example.com/team/c?rev=1", "https://example.com/team/e"]',
    DENY + 'allow-git = ["https://github.com/some-org/thing", "https://example.com/team"]',
    DENY + 'allow-git = ["https://github.com/Some-Org/Thing", "https://example.com/index"]',
    DENY + 'allow-org = { github = ["some-org"] }',
    DENY + 'allow-org = { gitlab = ["Some-Org"], github = ["some"] }',
    DENY + 'private = ["https://example.com/team"]',
    DENY + 'private = ["https://example.com/team/"]',
    DENY + 'private = ["https://example.com"]',
    'required-git-spec = "branch"',
    'required-git-spec = "tag"',
    'required-git-spec = "rev"\nunknown-git = "allow"',
    'required-git-spec = "rev"\nunknown-git = "allow"\nunknown-registry = "allow"',
]


def refused_by_cargo_deny(repo, program, check):
    result = repo.run(program, "--format", "json", "--frozen", "check", check)
    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert lines[-1]["type"] == "summary", result
    errors = [line["fields"] for line in lines if line["fields"].get("severity") == "error"]
    return {graph["Krate"]["name"] for error in errors for graph in error.get("graphs", ())}


def test_license_verdicts_agree_with_cargo_deny(repo, registry, needs):
    program = needs("cargo-deny")
    licenses = {f"c{index}": text for index, text in enumerate(EXPRESSIONS)}
    for name, text in licenses.items():
        registry.publish(name, "1.2.3", package={"license": text})
    repo.workspace(".", "\n".join(f'{name} = "1"' for name in licenses), name="app")
    repo.edit("Cargo.toml", "edition", "publish = false\nedition")
    repo.lock(".")
    configure(repo, more=f'{POLICY}\ndirect-only = ["."]\nmembers = true')
    repo.guards("licenses", "--fix")

    policies = [f"[licenses]\nallow = {json.dumps(allowed)}" for allowed in ALLOW_LISTS]
    policies += [EXCEPTIONS, EXCEPTIONS + "private.ignore = true"]
    verdicts = set()
    for policy in policies:
        repo.write("deny.toml", policy)
        if "private" in policy:
            extra = 'exceptions = [{ crate = "c21", allow = ["MPL-1.1"] }]'
            repo.write("deny.exceptions.toml", extra)
        ours = {name for _, name in found(repo)}
        assert ours == refused_by_cargo_deny(repo, program, "licenses"), policy
        verdicts.add(frozenset(ours))
    assert len(verdicts) == len(policies)


def vendor(repo, sources):
    """A workspace with a crate from each source, and a vendored copy that cargo reads instead."""
    dependencies, config = [], ['[source.copies]\ndirectory = "vendor"']
    for name, source in sources.items():
        kind, _, rest = source.partition("+")
        url, _, query = rest.partition("?")
        if kind == "git":
            keys = [f'git = "{url}"', *(['{} = "{}"'.format(*query.split("="))] if query else [])]
            dependencies.append(f"{name} = {{ {', '.join(keys)} }}")
        elif source == CRATES_IO:
            dependencies.append(f'{name} = "1"')
            keys = []
        else:
            index = source.removeprefix("registry+")
            dependencies.append(f'{name} = {{ version = "1", registry = "{name}" }}')
            config.append(f'[registries.{name}]\nindex = "{index}"')
            keys = [f'registry = "{index}"']
        table = f"[source.for-{name}]" if keys else "[source.crates-io]"
        config += [table, *keys, 'replace-with = "copies"']
        repo.package(f"vendor/{name}", version="1.0.0")
        checksum = None if kind == "git" else "0" * 64
        repo.write(
            f"vendor/{name}/.cargo-checksum.json", json.dumps({"files": {}, "package": checksum})
        )
    repo.workspace(".", "\n".join(dependencies), name="app", more='exclude = ["vendor"]')
    repo.write(".cargo/config.toml", "\n".join(config))
    commit = "#abc1234" + "0" * 33
    locked = (entry(n, "1.0.0", s + commit * s.startswith("git")) for n, s in sources.items())
    repo.write("Cargo.lock", lock_text(entry("app", "0.1.0", None, sources), *locked))


@pytest.mark.parametrize("is_locked", [True, False], ids=["by the lock", "by the manifest"])
def test_source_verdicts_agree_with_cargo_deny(repo, needs, is_locked):
    program = needs("cargo-deny")
    sources = {f"c{index}": source for index, source in enumerate(SOURCES)}
    vendor(repo, sources)
    configure(repo, *sources, more=POLICY + '\npaths = ["Cargo.toml"]')
    repo.write(".gitignore", "" if is_locked else "Cargo.lock")
    verdicts = set()
    for rules in SOURCE_RULES if is_locked else SOURCE_RULES[4:8]:
        repo.write("deny.toml", f"[sources]\n{rules}\n")
        ours = {at.found for finding in report(repo).findings for at in finding.locations}
        assert ours == refused_by_cargo_deny(repo, program, "sources"), rules
        verdicts.add(frozenset(ours))
    assert len(verdicts) >= 4


def test_one_finding_a_url_and_one_a_crate(repo):
    for folder, source in {"a": "k?tag=v1", "b": "k.git?branch=main"}.items():
        repo.workspace(folder)
        held = entry("k", "1.0.0", f"git+https://example.com/{source}#{'0' * 40}")
        repo.write(f"{folder}/Cargo.lock", lock_text(held))
    configure(repo, "k,1.0.0,(MIT OR ISC) AND Zlib", more=POLICY)
    repo.write("deny.toml", '[licenses]\nallow = ["MIT"]\n[sources]\nunknown-git = "deny"')
    result = repo.check("licenses")
    assert result.summary == [
        ("licenses/not-allowed", "k", ["licenses.csv"]),
        ("licenses/source-not-allowed", "https://example.com/k", ["a/Cargo.lock", "b/Cargo.lock"]),
    ]
    assert result.findings[0]["message"] == "k needs a license that deny.toml does not allow: Zlib"


@pytest.mark.parametrize(("locked", "findings"), [("1.0.0", 0), ("1.0.1", 1)])
def test_an_exception_goes_by_the_locked_version_where_the_row_is_behind(repo, locked, findings):
    locked_workspace(repo, "a", f"k {locked}")
    configure(repo, "k", more=POLICY + NAMES_ONLY)
    repo.write("deny.toml", '[[licenses.exceptions]]\ncrate = "k@1.0.0"\nallow = ["MIT"]')
    assert found(repo) == [("not-allowed", "k")] * findings


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('[licenses]\nallow = "MIT"', "must be a list"),
        ('[licenses]\nallow = ["MIT OR ISC"]', "not one license"),
        ('[licenses]\ndeny = ["MIT"]', "has removed `deny`"),
        ('[licenses]\nexceptions = [{ allow = ["MIT"] }]', "needs `crate`"),
        ('[licenses]\nexceptions = [{ crate = "k@x.1", allow = [] }]', "not a version requirement"),
        ('[sources]\nunknown_git = "deny"', "did you mean `unknown-git`"),
        ('[sources]\nunknown-git = "no"', "one of allow, warn, deny"),
        ('[sources]\nallow-git = ["example.com/k"]', "not a URL"),
        ('licenses.allow = ["MIT"]\n[source]', "did you mean `sources`"),
    ],
)
def test_a_bad_policy_is_refused_at_its_line(repo, policy, cause):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, "k", more=POLICY)
    repo.write("deny.toml", policy)
    (finding,) = report(repo).findings
    assert (finding.code, finding.locations[0].line) == ("files/unreadable", 2)
    assert cause in finding.message


def test_a_policy_with_nothing_to_enforce_has_not_passed(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, "k", more=POLICY)
    repo.write("deny.toml", "[bans]")
    assert found(repo) == [("config/no-match", "deny.toml")]


def test_rows_are_undecided_without_a_licenses_table(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.workspace("b", 'k = { version = "1", registry = "own" }')
    configure(repo, "k", more=POLICY + '\ndirect-only = ["b"]')
    repo.write("deny.toml", "[sources]")
    assert undecided(repo) == [
        "b/Cargo.toml:7: k comes from a registry that no cargo config in the repository defines",
        "licenses.csv:2: the row for k may not be allowed: "
        "deny.toml has no [licenses] table that can be read",
    ]


def test_each_workspace_has_the_nearest_exceptions_file(repo, needs):
    program = needs("cargo-deny")
    repo.write("ci/deny.toml", "[licenses]")
    for folder in ("a", "b", "c/deep"):
        repo.workspace(folder)
        repo.edit(f"{folder}/Cargo.toml", "edition", 'license = "MIT"\nedition')
    configure(repo, "a", "b", "deep", more='policy = "ci/deny.toml"' + NAMES_ONLY)
    files = {"deny": "a b", "b/.deny": "deep", "c/.cargo/deny": "deep", "ci/deny": "b"}
    for start, names in files.items():
        entries = (f'[[exceptions]]\ncrate = "{name}"\nallow = ["MIT"]\n' for name in names.split())
        repo.write(f"{start}.exceptions.toml", "".join(entries))
    assert found(repo) == [("not-allowed", "b")]
    command = program, "--offline", "check", "--config", repo.root / "ci/deny.toml", "licenses"
    assert [f for f in ("a", "b", "c/deep") if repo.run(*command, cwd=f).status] == ["b"]


def test_an_exception_in_one_workspace_does_not_serve_another(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, "k", more=POLICY)
    repo.write("deny.toml", "[licenses]")
    repo.write("a/deny.exceptions.toml", 'exceptions = [{ crate = "k", allow = ["MIT"] }]')
    assert found(repo) == []
    locked_workspace(repo, "b", "k 1.0.0")
    assert found(repo) == [("not-allowed", "k")]
    repo.write("b/deny.exceptions.toml", "[licenses]\nexceptions = []")
    assert ("files/unreadable", "b/deny.exceptions.toml") in found(repo)


def test_an_exception_for_one_version_does_not_serve_another_that_has_no_row(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    locked_workspace(repo, "b", "k 2.0.0")
    repo.write("deny.toml", '[[licenses.exceptions]]\ncrate = "k:1"\nallow = ["MIT"]')
    configure(repo, "k", more=POLICY)
    assert found(repo) == [("not-allowed", "k")]
    configure(repo, "k", more=POLICY + '\npaths = ["a"]')
    assert found(repo) == []


@pytest.mark.parametrize(("unpublished", "findings"), [("a", 1), ("b", 1), ("ab", 0)])
def test_an_unpublished_crate_does_not_excuse_its_namesake(repo, unpublished, findings):
    for folder in "ab":
        repo.workspace(f"{folder}/device")
    for folder in unpublished:
        repo.edit(f"{folder}/device/Cargo.toml", "edition", "publish = false\nedition")
    configure(repo, "device,0.1.0,MIT", more=POLICY)
    repo.write("deny.toml", "[licenses]\nprivate.ignore = true")
    assert found(repo) == [("not-allowed", "device")] * findings


def test_an_unpublished_path_dependency_is_skipped_in_an_excluded_folder(repo):
    names = ["closed", "open"]
    repo.workspace("app", "\n".join(f'{name} = {{ path = "../far/{name}" }}' for name in names))
    held = (entry(name, "0.1.0", None) for name in names)
    repo.write("app/Cargo.lock", lock_text(entry("app", "0.1.0", None, names), *held))
    for name in names:
        repo.package(f"far/{name}")
    repo.edit("far/closed/Cargo.toml", "edition", "publish = false\nedition")
    configure(repo, *names, more=POLICY + NAMES_ONLY)
    repo.edit("guards.toml", "[licenses]", 'exclude = ["far"]\n[licenses]')
    repo.write("deny.toml", "[licenses]\nprivate.ignore = true")
    assert found(repo) == [("not-allowed", "open")]
