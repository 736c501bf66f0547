"""Index facts by way of cargo's own cache, from a sparse registry that the test serves."""

import json

import pytest

from tests.support.index import held


def yank(registry, version):
    path = registry.folder / "index/1/k"
    rows = (json.loads(line) for line in path.read_text().splitlines())
    path.write_text("".join(json.dumps(r | {"yanked": r["vers"] == version}) + "\n" for r in rows))


def test_a_yank_since_cargo_last_looked_is_seen_with_one_request(repo, registry, pin, served):
    registry.publish("k", "1.0.0 1.0.1")
    pin("ab", {"k": "1"}, "k 1.0.0")
    pin("c", {"k": "1"}, "k 1.0.1")
    assert repo.cargo_accepts("a")
    yank(registry, "1.0.0")
    served.asked.clear()
    result = repo.guards("align", "--to", "majority")
    assert (result.status, held(repo, "k")) == (0, ["1.0.1"] * 3), result
    assert served.asked.count("/1/k") == 1


def test_a_private_registry_is_read_too(repo, registry, served):
    registry.publish("k", "1.0.0 1.0.1")
    for folder, version in zip("abc", ("1.0.0", "1.0.0", "1.0.1"), strict=True):
        repo.workspace(folder, 'k = { version = "1", registry = "mirror" }')
        repo.lock(folder, f"k@{version}")
    yank(registry, "1.0.0")
    assert repo.guards("align", "--to", "majority").status == 0
    assert held(repo, "k") == ["1.0.1"] * 3


@pytest.mark.parametrize("is_down", [False, True])
def test_the_cache_serves_offline_and_when_the_registry_is_down(
    repo, registry, pin, served, is_down
):
    registry.publish("k", "1.0.0", yanked=True)
    registry.publish("k", "1.0.1")
    pin("ab", {"k": "1"}, "k 1.0.0")
    pin("c", {"k": "1"}, "k 1.0.1")
    assert repo.cargo_accepts("a")
    served.asked.clear()
    if is_down:
        served.shutdown()
        served.server_close()
    result = repo.guards("align", "--to", "majority", *([] if is_down else ["--offline"]))
    assert (result.status, held(repo, "k"), served.asked) == (0, ["1.0.1"] * 3, []), result
    assert ("the index could not be updated" in result.stdout) == is_down


@pytest.fixture
def behind(repo, registry, pin):
    registry.publish("k", "1.0.0 1.0.1")
    pin("a", {"k": "1"}, "k 1.0.0")
    pin("b", {"k": "1"}, "k 1.0.1")
    return repo


@pytest.mark.parametrize("command", ["align", "bump"])
def test_with_nothing_cached_an_outage_moves_nothing_and_is_named(behind, served, command):
    served.is_down = True
    result = behind.guards(command)
    assert (result.status, held(behind, "k", "a")) == (1, ["1.0.0"])
    assert served.url.removeprefix("sparse+") in result.stderr
    assert ("got 503" in result.stderr, "no matching package" in result.stderr) == (True, False)


NEW_CACHE_FORMAT = """\
import glob
for path in glob.glob(os.environ['CARGO_HOME'] + '/registry/index/*/.cache/1/k'):
    with open(path, 'r+b') as file:
        file.write(b'\\x63')
"""


@pytest.mark.parametrize("command", ["align", "bump"])
def test_under_an_unknown_cache_format_only_force_moves_a_pin(
    behind, served, wrapped_cargo, command
):
    cargo = wrapped_cargo(after=NEW_CACHE_FORMAT)
    result = behind.guards(command, env=cargo.env)
    assert (result.status, held(behind, "k", "a"), "`--force`" in result.stderr) == (
        1,
        ["1.0.0"],
        True,
    )
    forced = behind.guards(command, "--force", env=cargo.env)
    assert (forced.status, held(behind, "k", "a")) == (0, ["1.0.1"]), forced


def test_a_git_index_on_disk_is_read(behind, registry, new_repo, tmp_path):
    registry.publish("k", "1.0.2", rust_version="1.999")
    index = new_repo("registry/index")
    index.write("config.json", '{"dl": "file:///nowhere"}')
    index.commit()
    (tmp_path / "cargo-home/config.toml").write_text(
        f'source.crates-io.replace-with = "disk"\nsource.disk.registry = "{index.root.as_uri()}"\n'
    )
    behind.guards("bump")
    assert held(behind, "k", "ab") == ["1.0.1"] * 2
