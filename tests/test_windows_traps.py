"""What goes wrong on Windows unless care is taken. Each test runs on every system."""

import os
import shutil
import subprocess

import pytest

from guards.repo.disk import on_disk
from tests.support.locks import locked_workspace

MOVED = 'api-paths = [{ moved = { "k::Old" = "k::New" } }]'


@pytest.mark.parametrize("code_page", ["cp437", "cp1252", "cp932"])
def test_output_is_utf8_whatever_the_code_page(agreed, code_page):
    locked_workspace(agreed, "ex/z", "syn 2.0.2")
    (agreed.root / "ex/z").rename(agreed.root / "ex/żółć-例")
    result = agreed.guards("lock-parity", env={"PYTHONIOENCODING": code_page})
    assert (result.status, "ex/żółć-例/Cargo.lock:12" in result.stdout) == (1, True)


def test_a_path_of_over_260_characters_is_checked_and_fixed(repo):
    # Only Git for Windows can list such a path, so the folders are walked.
    shutil.rmtree(repo.root / ".git")
    path = "/".join(["a-folder-with-a-long-name"] * 12) + "/page.md"
    os.makedirs(os.path.dirname(name := on_disk(repo.root, path)))
    with open(name, "wb") as page:
        page.write(b"`k::Old`\n")
    repo.write("guards.toml", MOVED)
    assert repo.check("api-paths").summary == [("api-paths/moved", "k::Old", [path])]
    assert repo.guards("api-paths", "--fix").status == 0
    with open(name, "rb") as page:
        assert page.read() == b"`k::New`\n"


def test_a_junction_out_of_the_root_is_neither_read_nor_written(repo, new_repo):
    outside, link = new_repo("outside"), repo.root / "linked"
    outside.write("docs/page.md", "`k::Old`\n")
    if os.name == "nt":
        subprocess.run(["cmd", "/c", "mklink", "/J", link, outside.root / "docs"])
        if not (link / "page.md").exists():
            pytest.skip("the file system has no junctions")
    else:
        link.symlink_to(outside.root / "docs")
    repo.write("own.md", "`k::Old`\n")
    repo.write("guards.toml", MOVED)
    assert repo.check("api-paths").summary == [("api-paths/moved", "k::Old", ["own.md"])]
    assert repo.guards("api-paths", "--fix").status == 0
    assert outside.read("docs/page.md") == "`k::Old`\n"
