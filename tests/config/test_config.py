import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.registry import CODES, CONFIG_SHAPE, FIX_ORDER, GUARDS
from guards.config.config import Config
from guards.errors import CannotRun
from tests.support.locks import locked_workspace

DRIFT = ("lock-parity/version", "k")


@pytest.fixture
def drifted(repo):
    for folder, version in {"a": "1.1.0", "b": "1.1.0", "c": "1.0.0", "d": "1.2.0"}.items():
        locked_workspace(repo, folder, f"k {version}")
    return repo


def allow(repo, **keys):
    lines = [f"{key} = {value}" for key, value in ({"reason": '"r"'} | keys).items()]
    repo.write("guards.toml", "\n".join(["[[allow]]", *lines]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nexclud = []", "2:1: unknown key `exclud`; did you mean `exclude`?"),
        ("[[lock-parity]]\n\nprefers = 1", "3:1: unknown key `prefers`; did you mean `prefer`?"),
        ("[lock_health]", "1:1: unknown key `lock_health`; did you mean `lock-health`?"),
        ("[lock-parity]", "1:1: `lock-parity` must be a list of tables: write [[lock-parity]]"),
        ('exclude = "a"', "1:1: `exclude` must be a list"),
        ('exclude = [\n  "a",\n  3,\n]', "3:3: each entry of `exclude` must be a string"),
        ('exclude = ["../a"]', "1:12: `../a` has `..`"),
        ('[[allow]]\ncode = "lock-parity"', "1:1: `reason` is missing"),
        (
            '[[allow]]\ncode = "lock-parity/versions"',
            "2:1: `lock-parity/versions` is not known; did you mean `lock-parity/version`?",
        ),
        (
            '[[allow]]\ncode = "files"\nreason = "r"\nexpires = "2030-01-01"',
            "4:1: `expires` must be a date without quotes",
        ),
        ("exclude = [", "1:12: invalid TOML"),
    ],
)
def test_a_bad_config_is_exit_2_with_the_line(repo, text, message):
    repo.write("guards.toml", text.encode())
    result = repo.guards()
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr.startswith(f"error: guards.toml:{message}")


def keys_of(schema):
    for name, inner in schema.get("properties", {}).items():
        yield name
        yield from keys_of(inner.get("items", inner))


KEYS = st.sampled_from(sorted(set(keys_of(CONFIG_SHAPE.schema()))))
VALUES = st.recursive(
    st.sampled_from(["a", "", "(", "a::b", "**", "lock-parity", 3, True]).map(json.dumps),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=3).map(
            lambda d: "{" + ", ".join(f"{k} = {v}" for k, v in d.items()) + "}"
        )
    ),
    max_leaves=6,
)


@given(
    st.sampled_from(list(CONFIG_SHAPE.keys)),
    st.sampled_from(["[{}]", "[[{}]]"]),
    st.dictionaries(KEYS, VALUES, max_size=3),
)
def test_any_config_loads_or_is_refused_with_a_line(table, header, values):
    text = "\n".join([header.format(table), *(f"{key} = {value}" for key, value in values.items())])
    try:
        assert Config(CONFIG_SHAPE, "g.toml", text.encode()).top.written == {table}
    except CannotRun as error:
        assert 1 <= int(str(error).split(":")[1]) <= len(values) + 1


def test_an_allow_drops_its_locations(drifted):
    allow(drifted, code='"lock-parity/version"', paths='["c"]', subject='"k*"')
    assert drifted.check().summary == [(*DRIFT, ["a/Cargo.lock", "b/Cargo.lock"])]
    allow(drifted, code='"lock-parity"', expires="2999-01-01")
    assert (drifted.guards().status, drifted.check().summary) == (0, [])


def test_an_allowed_pin_does_not_vote(drifted):
    allow(drifted, code='"lock-parity"', paths='["a", "b"]')
    assert drifted.check().summary == [(*DRIFT, ["c/Cargo.lock"])]


def test_an_unused_allow_is_reported_only_if_its_guard_ran(drifted):
    allow(drifted, code='"lock-health/stale"')
    assert ("config/unused-allow", "lock-health/stale", ["guards.toml"]) in drifted.check().summary
    assert [code for code, *_ in drifted.check("lock-parity").summary] == [DRIFT[0]]


def test_one_mistyped_path_of_an_allow_is_reported(drifted):
    allow(drifted, code='"lock-parity"', paths='["c", "d", "dd"]')
    assert drifted.check().summary == [("config/no-match", "dd", ["guards.toml"])]


def test_an_expired_allow_is_reported_and_excuses_nothing(drifted):
    allow(drifted, code='"lock-parity"', expires="2020-01-31")
    assert [code for code, *_ in drifted.check().summary] == ["config/expired-allow", DRIFT[0]]


def test_exclude_hides_files_but_a_needed_manifest_is_still_read(drifted):
    drifted.package("hidden", version="0.2.0")
    drifted.edit("a/Cargo.toml", 'k = "1.1.0"', 'k = "1.1.0"\nhidden = { path = "../hidden" }')
    drifted.write("guards.toml", 'exclude = ["c", "d", "hidden", "gone"]')
    assert drifted.check().summary == [
        ("config/no-match", "gone", ["guards.toml"]),
        ("lock-health/stale", "hidden", ["a/Cargo.lock"]),
    ]


def test_a_guard_that_is_unknown_or_not_configured_cannot_run(drifted):
    assert "did you mean `lock-parity`?" in drifted.guards("lock-parit").stderr
    result = drifted.guards("shared-pins")
    assert (result.status, "not configured" in result.stderr) == (2, True)


def test_root_and_config_go_before_or_after_the_command(drifted, tmp_path):
    (tmp_path / "other.toml").write_text('exclude = ["c", "d"]')
    options = ["--root", drifted.root, "--config", tmp_path / "other.toml"]
    for arguments in ([*options, "check"], ["check", *options], [*options, "--check"], options):
        assert drifted.guards(*arguments, cwd=tmp_path).status == 0
    assert drifted.guards(cwd="a/src").status == 1


def test_every_guard_with_a_fix_has_its_turn_in_fix_order():
    assert {name for name, guard in GUARDS.items() if guard.has_edits or guard.fix} == {*FIX_ORDER}


def test_released_codes_keep_their_names_and_severities():
    errors = {
        "files": "unreadable interrupted-fix",
        "config": "no-match unused-allow expired-allow",
        "lock-parity": "version source duplicate-local checksum",
        "lock-health": "stale missing unpinned-git corrupt manifest",
        "shared-pins": "version source lock feature",
        "published-crates": "requirement source lock-version lock-source",
        "manifest-parity": "range rust-version version snippet",
        "advisories": "vulnerable no-database",
        "licenses": "missing-row not-allowed source-not-allowed invalid-spdx outdated-row",
        "api-paths": "moved banned unresolved no-source",
        "pin-copies": "mismatch",
        "name-lists": "missing duplicate",
        "text-rules": "required forbidden",
        "ffi-signatures": "arity type return",
        "kernel-launches": "unknown-kernel arity type",
    }
    expected = {
        f"{guard}/{name}": "error" for guard, names in errors.items() for name in names.split()
    }
    expected |= dict.fromkeys(["licenses/unused-row", "ffi-signatures/suspect"], "warning")
    expected |= {f"lock-health/{c}": "warning" for c in ("orphan", "leftover")}
    expected |= {f"advisories/{c}": "warning" for c in ("unsound", "unmaintained", "old-database")}
    assert {name: code.severity for name, code in CODES.items()} == expected
