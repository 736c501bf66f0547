"""`--staged` and `--rev`."""

import os
import shlex
import stat

import pytest

from guards.errors import Unreadable
from guards.repo.git_store import GitStore
from guards.repo.stored_tree import IndexTree, RevisionTree
from guards.repo.worktree import WorkingTree
from tests.support.locks import locked_workspace
from tests.support.repository import GUARDS

DRIFT = [("lock-parity/version", "syn", ["ex/d/Cargo.lock"])]
posix = pytest.mark.skipif(os.name == "nt", reason="needs symlinks or shell scripts")


def parity(repo, *arguments, **options):
    return repo.check("lock-parity", *arguments, **options)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def lose_object(repo, name, content=None):
    object_id = repo.git("rev-parse", name)
    path = repo.root / ".git/objects" / object_id[:2] / object_id[2:]
    path.chmod(stat.S_IWRITE | stat.S_IREAD)
    path.write_bytes(content(path.read_bytes())) if content else path.unlink()


def test_all_three_trees_give_the_same_bytes(drifted):
    locked_workspace(drifted, "ex/naïve dir/e", "syn 2.0.1")
    lock = "ex/naïve dir/e/Cargo.lock"
    drifted.write(lock, b"\xef\xbb\xbf" + drifted.read(lock).replace("\n", "\r\n").encode())
    drifted.commit()
    on_disk = drifted.check()
    assert ("lock-parity/version", "syn", ["ex/d/Cargo.lock", lock]) in on_disk.summary
    assert drifted.check("--staged").stdout == on_disk.stdout
    assert drifted.check("--rev", "HEAD", cwd="ex/a").stdout == on_disk.stdout


def test_staged_sees_the_index_and_not_the_disk(agreed):
    locked_workspace(agreed, "ex/d", "syn 2.0.2")
    assert parity(agreed, "--staged").status == 0
    agreed.git("add", "-A")
    locked_workspace(agreed, "ex/d", "syn 2.0.3")
    index = (agreed.root / ".git/index").read_bytes()
    assert parity(agreed, "--staged").summary == DRIFT
    assert (agreed.root / ".git/index").read_bytes() == index


def test_staged_uses_the_staged_config_and_rev_the_one_on_disk(drifted):
    drifted.write("guards.toml", 'exclude = ["ex/d"]')
    staged = parity(drifted, "--staged")
    assert staged.summary == DRIFT
    assert "guards.toml is not staged" in staged.stderr
    assert parity(drifted, "--rev", "HEAD").status == 0
    drifted.git("add", "guards.toml")
    drifted.write("guards.toml", "")
    assert parity(drifted, "--staged").status == 0


@pytest.mark.parametrize(
    "change",
    [
        "update-index --index-version 4",
        "update-index --split-index",
        "sparse-checkout set --sparse-index ex/a",
    ],
)
def test_index_formats(drifted, change):
    drifted.git(*change.split())
    result = parity(drifted, "--staged")
    assert (result.summary, result.json["guards"]["lock-parity"]["locks"]) == (DRIFT, 4)


def test_a_file_only_meant_to_be_added_would_not_be_committed(agreed):
    locked_workspace(agreed, "ex/e", "syn 2.0.2")
    agreed.git("add", "--intent-to-add", "ex/e")
    assert parity(agreed, "--staged").summary == []


def test_an_unmerged_entry_is_a_finding(agreed):
    agreed.git("switch", "-qc", "side")
    agreed.edit("ex/d/Cargo.lock", "2.0.3", "2.0.2")
    agreed.commit()
    agreed.git("switch", "-q", "main")
    agreed.edit("ex/d/Cargo.lock", "2.0.3", "2.0.1")
    agreed.commit()
    assert agreed.run("git", "merge", "side").status == 1
    result = parity(agreed, "--staged")
    assert result.summary == [("files/unreadable", "ex/d/Cargo.lock", ["ex/d/Cargo.lock"])]
    assert "merge conflict" in result.findings[0]["message"]


def test_before_the_first_commit_of_a_sha256_repository(repo):
    repo.git("init", "-q", "--object-format=sha256", "inner")
    for name, version in {"a": 2, "b": 2, "d": 1}.items():
        locked_workspace(repo, f"inner/ex/{name}", f"syn 2.0.{version}")
    repo.git("add", "-A", cwd="inner")
    assert parity(repo, "--staged", cwd="inner").summary == DRIFT
    assert parity(repo, "--staged", "--since", "HEAD", cwd="inner").summary == DRIFT


@posix
@pytest.mark.parametrize("place", [".", "../linked"])
def test_inside_a_hook(agreed, place):
    agreed.git("worktree", "add", "-q", "../linked")
    script(agreed.root / ".git/hooks/pre-commit", f"cd ex && {shlex.join(GUARDS)} --staged")
    agreed.edit(f"{place}/ex/d/Cargo.lock", "2.0.3", "2.0.2")
    agreed.write(f"{place}/ex/a/src/lib.rs", "// edited")

    def commit(*arguments):
        return agreed.run("git", "commit", "-m", "change", *arguments, cwd=place)

    assert "ex/d/Cargo.lock" in commit("-a").stderr
    assert commit("ex/d/Cargo.lock").status == 1
    agreed.git("add", "ex/d", cwd=place)
    assert commit().status == 1
    assert commit("ex/a").status == 0


def test_another_repositorys_hook_does_not_lend_its_index(drifted, new_repo):
    other = new_repo("other")
    other.commit()
    git_dir = other.root / ".git"
    hook = {"GIT_DIR": str(git_dir), "GIT_INDEX_FILE": str(git_dir / "index")}
    hook |= {"GIT_WORK_TREE": ".", "GIT_COMMON_DIR": str(git_dir)}
    hook |= {"GIT_OBJECT_DIRECTORY": str(git_dir / "objects")}
    assert parity(other, "--staged", "--root", drifted.root, env=hook).summary == DRIFT
    assert parity(drifted, "--staged", env={"GIT_INDEX_FILE": "absent"}).status == 2


@posix
def test_a_bare_repository_judges_a_push_by_its_own_config(agreed):
    agreed.git("clone", "-q", "--bare", ".", "../bare.git")
    check = f'read old new ref; {shlex.join(GUARDS)} --root . --rev "$new" --since "$old"'
    script(agreed.root / "../bare.git/hooks/pre-receive", check)
    locked_workspace(agreed, "ex/d", "syn 2.0.2")
    agreed.commit()
    refused = agreed.run("git", "push", "../bare.git", "main")
    assert refused.status == 1
    assert "ex/d/Cargo.lock" in refused.stderr
    agreed.write("guards.toml", 'exclude = ["ex/d"]')
    agreed.commit()
    agreed.git("push", "../bare.git", "main")
    assert "use --rev" in agreed.guards("--staged", "--root", "../bare.git").stderr


def test_revisions_by_any_name(drifted):
    drifted.git("tag", "-am", "annotated", "v1", "HEAD~1")
    assert parity(drifted, "--rev", "v1").summary == []
    assert parity(drifted, "--rev", ":/change").summary == DRIFT
    for wrong in ("nowhere", "--all", "HEAD:ex", "^HEAD", "HEAD~1..HEAD"):
        result = drifted.guards(f"--rev={wrong}")
        assert (result.status, result.stdout) == (2, "")
        assert f"`{wrong}` is no commit" in result.stderr


@pytest.mark.parametrize("tree", ["--staged", "--rev=HEAD"])
def test_the_root_may_be_a_subfolder(drifted, tree):
    found = parity(drifted, tree, "--root", "ex").summary
    assert found == [("lock-parity/version", "syn", ["d/Cargo.lock"])]
    locked_workspace(drifted, "untracked", "syn 2.0.3")
    assert "has no file in" in drifted.guards(tree, "--root", "untracked").stderr


@pytest.mark.parametrize(
    "options",
    ["--fix --staged", "--fix --rev HEAD", "--fix --since HEAD", "--staged --rev HEAD", "--since="],
)
def test_options_that_clash(agreed, options):
    result = agreed.guards(*options.split())
    assert (result.status, result.stdout) == (2, "")


def test_outside_a_repository(repo, tmp_path):
    result = repo.guards("--staged", "--root", tmp_path / "tmp")
    assert result.status == 2
    assert "not a git repository" in result.stderr


@pytest.mark.parametrize("above", [False, True], ids=["alone", "in-another-repository"])
def test_a_git_dir_apart_from_the_work_tree(drifted, tmp_path, above):
    locked_workspace(drifted, "junk", "syn 2.0.0")
    drifted.write(".git/info/exclude", "junk/")
    store = (drifted.root / ".git").rename(tmp_path / "store.git")
    if above:
        drifted.git("init", "-q", tmp_path)
    env = {"GIT_DIR": str(store), "GIT_WORK_TREE": str(drifted.root)}
    assert parity(drifted, env=env, cwd="ex").summary == DRIFT
    assert parity(drifted, "--staged", env=env, cwd="ex").summary == DRIFT


@posix
def test_symlinks_and_submodules_read_as_on_disk(repo, new_repo):
    library = new_repo("library")
    library.write("Cargo.toml", "in the submodule")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "sub")
    repo.write("real/deep/file", "bytes")
    links = {
        "to-file": "real/deep/file",
        "to-folder": "./real//deep/",
        "real/up": "../to-folder/../deep/file",
        "absolute": repo.root / "real/deep/file",
        "out-and-in": "../repo/real/deep/file",
        "outside": "../library/Cargo.toml",
        "dangling": "nothing",
        "to-submodule": "sub/Cargo.toml",
        "loop": "loop",
    }
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    commit = repo.commit()
    disk = WorkingTree(repo.root)
    asked = [*links, "to-folder/file", "real", "sub", "sub/Cargo.toml", "sub/none", "../repo/x"]
    asked.remove("loop")
    assert [disk.read(path) for path in asked].count(b"bytes") == 5
    followed = ["to-folder/new", "real/up", "outside", "loop", "dangling", "real"]
    real = ["real/deep/new", "real/deep/file", None, None, "nothing", "real"]

    def view(tree):
        assert [tree.real_path(path) for path in followed] == real
        with pytest.raises(Unreadable, match="symlink loop"):
            tree.read("loop")
        files = {path: (tree.read(path), tree.is_link(path)) for path in asked}
        return tree.files, files, tree.submodules, sorted(tree.subfolders(""))

    wanted = view(disk)
    assert wanted[2:] == (["sub"], ["real", "sub", "to-folder"])
    for tree in (IndexTree(GitStore(disk.root)), RevisionTree(GitStore(disk.root), commit)):
        assert view(tree) == wanted
        tree.close()

    for name, target in links.items():
        (repo.root / name).unlink()
        repo.write(name, str(target))
    assert not WorkingTree(repo.root).is_link("to-file")
    repo.git("config", "core.symlinks", "false")
    assert view(WorkingTree(repo.root)) == wanted


@pytest.mark.parametrize("damage", [None, lambda data: b"junk", lambda data: data[:-30]])
def test_a_lost_blob_is_a_finding_and_the_rest_is_checked(drifted, damage):
    lose_object(drifted, "HEAD:ex/a/Cargo.lock", damage)
    lost = ("files/unreadable", "ex/a/Cargo.lock", ["ex/a/Cargo.lock"])
    assert parity(drifted, "--rev", "HEAD").summary == [lost, *DRIFT]
    assert parity(drifted, "--rev", "HEAD", "--since", "HEAD").summary == [lost]


def test_a_file_past_the_limit_is_refused_and_the_next_is_read(repo, monkeypatch):
    repo.write("large", "x" * 200_000)
    repo.write("small", "y")
    commit = repo.commit()
    monkeypatch.setattr("guards.repo.tree.MAX_FILE_BYTES", 100)
    tree = RevisionTree(GitStore(repo.root), commit)
    with pytest.raises(Unreadable, match="200,000 bytes"):
        tree.read("large")
    assert tree.read("small") == b"y"
    tree.close()


def test_a_partial_clone_is_not_filled_in(drifted):
    drifted.git("config", "uploadpack.allowFilter", "true")
    drifted.git("clone", "-q", "--filter=blob:none", drifted.root.as_uri(), "../partial")
    packs = drifted.root / "../partial/.git/objects/pack"
    before = sorted(packs.iterdir())
    result = parity(drifted, "--since", "HEAD~1", cwd="../partial")
    assert sorted(packs.iterdir()) == before
    assert (result.status, result.json["since"]["known"]) == (1, 0)
    assert all("at the merge base" in finding["message"] for finding in result.findings)
    lost = result.findings[0]
    drifted.git(*lost["help"].split("`")[1].split()[1:], cwd="../partial")
    assert parity(drifted, "--since", "HEAD~1", cwd="../partial").summary == DRIFT


@pytest.mark.parametrize(("option", "status"), [("--no-checkout", 1), ("--bare", 2)])
def test_a_revision_that_a_blobless_clone_lacks_names_the_fetch(drifted, option, status):
    """A bare clone takes its config from the revision, and so cannot start."""
    drifted.write("guards.toml", "[[lock-parity]]\n")
    drifted.commit()
    drifted.git("config", "uploadpack.allowFilter", "true")
    drifted.git("clone", "-q", option, "--filter=blob:none", drifted.root.as_uri(), "../partial")
    result = drifted.guards("--rev", "HEAD", cwd="../partial")
    said = result.stdout + result.stderr
    assert (result.status, said.count("`git fetch --refetch --no-filter`")) == (status, 1)
    assert "`exclude`" not in said
    drifted.git("fetch", "--refetch", "--no-filter", cwd="../partial")
    assert parity(drifted, "--rev", "HEAD", cwd="../partial").summary == DRIFT


def test_a_clone_without_trees_passes_when_clean_and_else_says_what_to_fetch(drifted):
    drifted.git("config", "uploadpack.allowFilter", "true")
    drifted.git("clone", "-q", "--filter=tree:0", drifted.root.as_uri(), "../partial")
    assert drifted.guards("lock-health", "--since", "HEAD~1", cwd="../partial").status == 0
    for option in ("--since", "--rev"):
        result = drifted.guards(option, "HEAD~1", cwd="../partial")
        assert (result.status, result.stdout) == (2, "")
        assert "`git fetch --refetch --no-filter`" in result.stderr


@posix
def test_no_program_of_the_repository_starts(drifted, tmp_path):
    marker = tmp_path / "ran"
    script(drifted.root / "git", f"touch '{marker}'")
    drifted.write(".gitattributes", "* filter=x diff=x\n")
    drifted.commit()
    keys = "core.fsmonitor core.pager diff.external diff.x.textconv filter.x.clean filter.x.smudge"
    for key in keys.split():
        drifted.git("config", key, str(drifted.root / "git"))
    (drifted.root / "ex/d").rename(drifted.root / "ex/e")
    os.utime(drifted.root / "ex/a/Cargo.lock")
    env = {"PATH": f".{os.pathsep}{drifted.env['PATH']}"}
    for options in ("--staged", "--rev HEAD", "--since HEAD~2"):
        assert parity(drifted, *options.split(), env=env).status == 1
    assert not marker.exists()
    drifted.run("git", "status")
    assert marker.exists()
