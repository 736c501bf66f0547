"""The rows follow the crates that a command has moved."""

import os
from contextlib import closing
from unittest import mock

import pytest

from guards.checks.licenses.fix import update_rows
from guards.checks.registry import CONFIG_SHAPE
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.edit.transaction import Transaction
from guards.repo.worktree import WorkingTree
from guards.toolchain.runner import CargoOptions, CargoRunner
from tests.checks.licenses.helpers import HEADER, configure
from tests.support.locks import CRATES_IO


@pytest.fixture
def move(repo, registry):
    """Stages the move of workspace `a` from k 1 to k 2, and returns the result and the rows."""
    registry.publish("j", "1.0.0", package={"license": "MIT"})
    registry.publish("k", "1.0.0", package={"license": "MIT"})
    registry.publish("k", "2.0.0", {"j": "1"}, package={"license": "Zlib"})
    files = {}
    for version in "21":
        repo.workspace("a", f'k = "{version}"')
        repo.lock("a")
        files = files or repo.snapshot()

    def run(*crates):
        config = Config(CONFIG_SHAPE, data=(repo.root / "guards.toml").read_bytes())
        transaction = Transaction(WorkingTree(repo.root), config.exclude)
        transaction.stage(files)
        cargo = CargoRunner(repo.root, CargoOptions(), lambda *_: None)
        with mock.patch.dict(os.environ, repo.env, clear=True), closing(cargo):
            result = update_rows(FixRun(config, transaction, cargo, None), crates)
        data = transaction.tree.read("licenses.csv") or b""
        return result, data.decode().removeprefix(HEADER).splitlines()

    return run


def test_only_the_rows_of_the_named_crates_change(repo, move):
    configure(repo, "a,0.0.1,MIT", "k,1.0.0,MIT,crates.io,,,mine")
    result, rows = move("k")
    assert rows == ["a,0.0.1,MIT", "k,2.0.0,Zlib,crates.io,,,mine"]
    assert result[-1].message == "licenses: k 2.0.0 is under Zlib, where its row said MIT"
    assert move("j")[1][1:] == [f"j,1.0.0,MIT,{CRATES_IO},,,", "k,1.0.0,MIT,crates.io,,,mine"]


def test_a_layout_without_versions_gets_the_new_license(repo, move):
    configure(repo)
    repo.write("licenses.csv", "Component,Origin,License,Copyright\nk,here,MIT,Al\n")
    assert move("k")[1][1:] == ["k,here,Zlib,Al"]


def test_a_row_that_another_lock_still_needs_stays_beside_a_new_one(repo, move):
    repo.workspace("b", 'k = "1"')
    repo.lock("b")
    configure(repo, "k,1.0.0,MIT")
    assert move("k")[1] == ["k,1.0.0,MIT", f"k,2.0.0,Zlib,{CRATES_IO},,,"]


def test_nothing_is_written_where_it_is_excused_or_there_is_no_inventory(repo, move):
    allow = '[[allow]]\ncode = "licenses/outdated-row"\nsubject = "k"\nreason = "Under review."'
    configure(repo, "k,1.0.0,MIT", more=allow)
    assert move("k")[1] == ["k,1.0.0,MIT"]
    (repo.root / "licenses.csv").unlink()
    assert move("k")[1] == []
    repo.write("guards.toml", "")
    assert move("k")[0] == []
