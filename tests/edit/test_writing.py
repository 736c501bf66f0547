"""A fault at each step of the write loses nothing, and leaves nothing for git to see."""

import errno
import itertools
import os
import time

import pytest

from guards.edit.writing import recover, write_all
from guards.errors import CannotRun
from guards.fix_result import FileChange
from guards.repo.worktree import WorkingTree
from tests.support.cargo import posix_only
from tests.support.faulty_guards import FAULTS, add_fault

CHANGES = {
    "a/Cargo.lock": FileChange(b"old a", b"new a"),
    "b/Cargo.lock": FileChange(b"old b", b"new b"),
    "c/made/Cargo.lock": FileChange(None, b"new c"),
}
BEFORE = {path: change.before for path, change in CHANGES.items() if change.before}
AFTER = {path: change.after for path, change in CHANGES.items()}
FINISHED, REFUSED, INTERRUPTED, NOT_REACHED, CRASHED = range(5)


@pytest.fixture
def disk(repo):
    for path, data in BEFORE.items():
        repo.write(path, data)
    repo.commit()
    tree = WorkingTree(repo.root)
    # Git has answered before any fork.
    assert tree.files == sorted(BEFORE)
    return tree


def write_with(disk, fault, point):
    """In a process of its own, which a signal may end. Returns how it went."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = CRASHED
    try:
        steps = add_fault(str(disk.root), fault, point)
        write_all(disk, CHANGES)
        status = FINISHED if len(steps) >= point else NOT_REACHED
    except CannotRun:
        status = REFUSED
    except KeyboardInterrupt:
        status = INTERRUPTED
    finally:
        os._exit(status)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "SIGTERM"])
def test_each_step(repo, disk, fault):
    for point in itertools.count(1):
        status = write_with(disk, fault, point)
        if status == NOT_REACHED:
            break
        listed = repo.git("ls-files", "--others", "--exclude-standard").split()
        assert (set(listed) - set(CHANGES), status == CRASHED) == (set(), False), point
        if fault == "SIGKILL":
            recover(disk)
            assert repo.snapshot() in (BEFORE, AFTER), point
        else:
            files = {path: data for path, data in repo.snapshot().items() if path in CHANGES}
            assert files == (AFTER if status == FINISHED else BEFORE), point
            recover(disk)
        assert repo.snapshot().keys() <= CHANGES.keys(), point
        repo.git("clean", "-fdq")
        repo.git("checkout", "-q", ".")
    assert (point > 20, repo.snapshot()) == (True, AFTER)


def test_a_folder_on_another_device_is_written_too(repo, disk, monkeypatch):
    real = os.replace

    def within_one_folder(source, target):
        if os.path.dirname(source) != os.path.dirname(target):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        real(source, target)

    monkeypatch.setattr(os, "replace", within_one_folder)
    write_all(disk, CHANGES)
    assert repo.snapshot() == AFTER


def test_a_file_that_another_program_holds_for_a_moment_is_written(repo, disk, monkeypatch):
    with (repo.root / "b/Cargo.lock").open("rb") as held:
        monkeypatch.setattr(time, "sleep", lambda _: held.close())
        write_all(disk, CHANGES)
    assert repo.snapshot() == AFTER


def test_a_file_that_stays_open_stops_the_whole_write_on_windows_alone(repo, disk):
    with (repo.root / "b/Cargo.lock").open("rb"):
        if os.name == "nt":
            with pytest.raises(CannotRun, match=r"cannot write b/Cargo\.lock.*as it was"):
                write_all(disk, CHANGES)
        else:
            write_all(disk, CHANGES)
    assert repo.snapshot() == (BEFORE if os.name == "nt" else AFTER)
