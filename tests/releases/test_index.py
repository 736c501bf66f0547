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
    result = repo.guards("align")
    assert (result.status, held(repo, "k")) == (0, ["1.0.1"] * 3), result
    assert served.asked.count("/1/k") == 1


def test_a_private_registry_is_read_too(repo, registry, served):
    registry.publish("k", "1.0.0 1.0.1")
    for folder, version in zip("abc", ("1.0.0", "1.0.0", "1.0.1"), strict=True):
        repo.workspace(folder, 'k = { version = "1", registry = "mirror" }')
        repo.lock(folder, f"k@{version}")
    yank(registry, "1.0.0")
    assert (repo.guards("align").status, held(repo, "k")) == (0, ["1.0.1"] * 3)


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
    result = repo.guards("align", *([] if is_down else ["--offline"]))
    assert (result.status, held(repo, "k"), served.asked) == (0, ["1.0.1"] * 3, []), result
    assert ("the index could not be updated" in result.stdout) == is_down
