"""Whatever stops a fix, each file ends as it was or finished.

These run the whole command; test_writing.py aims at each step of the write.
GUARDS_FAULT_POINTS sets how many points are tried for each command and fault.
"""

import hashlib
import json
import os
import random
import shutil
import sys

import pytest

from guards.edit.repository_lock import exclusive
from tests.support.cargo import posix_only
from tests.support.faulty_guards import FAULTS as WRITE_FAULTS
from tests.support.locks import versions
from tests.support.repository import GUARDS, PROJECT

POINTS = int(os.environ.get("GUARDS_FAULT_POINTS", "1"))
COMMANDS = {
    "align": ["align"],
    "bump": ["bump", "k@1.2.0"],
    "repin": ["repin", "k", "--version", "1.2.0"],
    "fix": ["--fix"],
}
CARGO_FAULTS = {
    "cargo-fails": "open(lock, 'w').write('[[pack'); sys.exit('error: out of order')",
    "cargo-hangs": "time.sleep(600)",
    "SIGKILL-in-cargo": "os.kill(os.getppid(), signal.SIGKILL)",
    "SIGINT-in-cargo": "os.kill(os.getppid(), signal.SIGINT); time.sleep(600)",
    "SIGTERM-in-cargo": "os.kill(os.getppid(), signal.SIGTERM); time.sleep(600)",
}
RECORD = ".guards-recovery/record.json"


@pytest.fixture
def broken(repo, registry, pin):
    """Every fixing command has several files to write here."""
    registry.publish("k", "1.0.0 1.1.0 1.2.0", package={"license": "MIT"})
    pins = {
        "a": ("1.0.0", "1.1.0"),
        "b": ("1", "1.1.0"),
        "c": ("1", "1.0.0"),
        "d": ("1.0", "1.2.0"),
    }
    for folder, (requirement, version) in pins.items():
        pin(folder, {"k": requirement}, f"k {version}")
    repo.workspace("new", 'k = "1"')
    repo.write("README.md", "Use `k::Old`.\n")
    repo.write(
        "guards.toml",
        """
        lock-health.require-locks = ["**"]
        shared-pins = [{ crates = ["k"], authority = "a" }]
        api-paths = [{ paths = ["*.md"], moved = { "k::Old" = "k::new::Old" } }]
        licenses.inventory = "licenses.csv"
        """,
    )
    return repo


def faulty(repo, fault, point, arguments):
    return repo.run(
        sys.executable, PROJECT / "tests/support/faulty_guards.py", fault, point, *arguments
    )


def steps_of(result):
    return result.stderr.splitlines()[-1].split()


def reset(repo, snapshot):
    shutil.rmtree(repo.root / ".guards-recovery", ignore_errors=True)
    for path in repo.changed_since(snapshot):
        (repo.root / path).unlink(missing_ok=True)
        if path in snapshot:
            repo.write(path, snapshot[path])


def trials(command, faults, steps):
    """Each fault with the steps at which it strikes."""
    for fault in faults:
        for point in random.Random(command + fault).sample(range(1, steps + 1), min(POINTS, steps)):
            yield fault, point


def kill_between_two_files(repo, arguments):
    """Returns the files that were written before the kill."""
    before = repo.snapshot()
    steps = steps_of(faulty(repo, "none", 0, arguments))
    reset(repo, before)
    last_rename = len(steps) - steps[::-1].index("os.rename")
    assert faulty(repo, "SIGKILL", last_rename, arguments).status == (9 if os.name == "nt" else -9)
    return [path for path in repo.changed_since(before) if path in before]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_while_writing(broken, command):
    arguments, before = COMMANDS[command], broken.snapshot()
    clean = faulty(broken, "none", 0, arguments)
    finished = broken.snapshot()
    assert (clean.status, len(broken.changed_since(before)) > 1) == (0, True), clean
    for fault, point in trials(command, WRITE_FAULTS, len(steps_of(clean))):
        reset(broken, before)
        result = faulty(broken, fault, point, arguments)
        now = broken.snapshot()
        assert all(now.get(p) in (before.get(p), finished[p]) for p in finished), (
            fault,
            point,
            result,
        )
        assert result.status != 0 or now == finished, (fault, point, result)
        if fault != "SIGKILL":
            assert now in (before, finished), (fault, point, result)
        elif any(now.get(p) != before.get(p) for p in finished) and any(
            now.get(p) != finished[p] for p in finished
        ):
            assert broken.check("lock-parity").summary[0][0] == "files/interrupted-fix"
        assert broken.guards(*arguments).status == 0
        assert broken.changed_since(finished) == [], (fault, point)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_in_cargo(broken, wrapped_cargo, tmp_path, command):
    arguments, before = [*COMMANDS[command], "--jobs", "1"], broken.snapshot()
    counting = wrapped_cargo()
    broken.guards(*arguments, env=counting.env)
    finished = broken.snapshot()
    faults = [fault for fault in CARGO_FAULTS if os.name == "posix" or "SIG" not in fault]
    for fault, point in trials(command, faults, len(counting.calls)):
        reset(broken, before)
        cargo = wrapped_cargo(before=f"if call == {point}: {CARGO_FAULTS[fault]}")
        limit = ["--timeout", "3"] if fault == "cargo-hangs" else []
        result = broken.guards(*arguments, *limit, env=cargo.env)
        now = broken.snapshot()
        assert now.keys() <= finished.keys()
        assert all(broken.cargo_accepts(p[:-11]) for p in now if p.endswith("Cargo.lock")), (
            fault,
            point,
            result,
        )
        assert result.status != 0 or now == finished, (fault, point, result)
        if fault.startswith("SIG") or command == "repin":
            assert now == before, (fault, point, result)
        assert broken.guards(*arguments).status == 0
        assert broken.changed_since(finished) == [], (fault, point)
        assert list((tmp_path / "tmp").glob("guards-*")) == []


def test_the_next_fix_restores_first_but_keeps_what_the_user_has_edited_since(broken):
    before = broken.snapshot()
    edited, *others = kill_between_two_files(broken, COMMANDS["repin"])
    assert others
    mine = broken.read(edited) + "# mine\n"
    broken.write(edited, mine)
    result = broken.guards("api-paths", "--fix")
    assert f"kept {edited}" in result.stderr
    assert broken.changed_since(before) == sorted(["README.md", edited])
    assert broken.read(edited) == mine


def test_a_record_of_format_1_is_restored(repo):
    old, new = (hashlib.sha256(data).hexdigest() for data in (b"old", b"new"))
    files = [
        {"path": "a/file", "before": old, "after": new},
        {"path": "made", "before": None, "after": new},
    ]
    repo.write(RECORD, json.dumps({"format": 1, "files": files}))
    repo.write(f".guards-recovery/{old}", b"old")
    repo.write("a/file", b"new")
    repo.write("made", b"new")
    assert repo.check().summary == [("files/interrupted-fix", RECORD, ["a/file", "made"])]
    assert repo.guards("--fix").status == 0
    assert repo.snapshot() == {"a/file": b"old"}


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ('{"format": 2}', "upgrade"),
        ("{", "damaged"),
        (
            '{"format": 1, "files": [{"path": "../x", "before": null, "after": "a"}]}',
            "not a path within",
        ),
    ],
)
def test_a_record_that_cannot_be_trusted_stops_the_fix_and_stays(repo, record, words):
    repo.write(RECORD, record)
    result = repo.guards("--fix")
    assert (result.status, words in result.stderr, repo.read(RECORD)) == (2, True, record)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_the_user_edits_during_a_fix_is_never_overwritten(
    broken, wrapped_cargo, command
):
    lock = broken.root / "c/Cargo.lock"
    mine = broken.read("c/Cargo.lock") + "# mine\n"
    cargo = wrapped_cargo(after=f"open({str(lock)!r}, 'wb').write({mine.encode()!r})")
    result = broken.guards(*COMMANDS[command], env=cargo.env)
    assert (result.status != 0, broken.read("c/Cargo.lock")) == (True, mine)
    assert "c/Cargo.lock changed while the fix ran" in result.stderr


def test_a_second_fix_is_refused_while_one_runs(broken, wrapped_cargo, tmp_path):
    answer = tmp_path / "answer"
    env = broken.env | {"TMPDIR": str(tmp_path)}
    second = f"subprocess.run({[*GUARDS, '--fix']!r}, capture_output=True, text=True, env={env!r})"
    cargo = wrapped_cargo(
        before=f"r = {second}; open({str(answer)!r}, 'w').write(f'{{r.returncode}} {{r.stderr}}')"
    )
    assert broken.guards("align", env=cargo.env).status == 0
    assert answer.read_text().startswith("2 error: another guards fix is running")
    assert versions(broken, "c") == {"k": "1.2.0"}


@posix_only
def test_a_fix_never_writes_through_a_symlink(broken, new_repo):
    outside = new_repo("outside")
    broken.write("elsewhere/page.txt", "Use `k::Old`.\n")
    (broken.root / "linked.md").symlink_to("elsewhere/page.txt")
    (broken.root / "licenses.csv").symlink_to(outside.root / "licenses.csv")
    (broken.root / "new/Cargo.lock").symlink_to(outside.root / "Cargo.lock")
    (broken.root / ".README.md.guards-new").symlink_to(outside.root / "planted")
    assert broken.guards("--fix").status == 1
    assert outside.snapshot() == {}
    assert broken.read("elsewhere/page.txt") == "Use `k::Old`.\n"
    assert broken.read("README.md") == "Use `k::new::Old`.\n"


def test_a_check_tells_a_running_fix_from_a_killed_one(repo):
    files = [{"path": "made", "before": None, "after": "a"}]
    repo.write(RECORD, json.dumps({"format": 1, "files": files}))
    with exclusive(repo.root):
        (running,) = repo.check().findings
    (killed,) = repo.check().findings
    assert (running["message"], running["fixable"]) == ("a fix is writing these files now", False)
    assert ("killed" in killed["message"], killed["fixable"]) == (True, True)


def test_an_interrupt_after_the_write_says_that_files_changed(broken):
    program = (
        "import sys, guards.cli.fixing as fixing, guards.cli.main as main\n"
        "def interrupt(*_, **__): raise KeyboardInterrupt\n"
        "fixing.show_fix = interrupt\n"
        "sys.exit(main.run(['align']))"
    )
    before = broken.snapshot()
    result = broken.run(sys.executable, "-c", program)
    assert (result.status, broken.changed_since(before)) == (
        130,
        [f"{f}/Cargo.lock" for f in "abc"],
    )
    assert "interrupted after the fix had written 3 files" in result.stderr
