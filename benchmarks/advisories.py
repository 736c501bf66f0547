"""The `advisories` guard against one cargo-audit call a lock: its time, and its findings."""

import json
import shutil

from benchmarks.measure import side_by_side, timed
from benchmarks.subject import Subject
from guards.releases.advisories import find_database


def advisories(subject: Subject) -> None:
    database, program = find_database(), shutil.which("cargo-audit")
    if not (database and program):
        print("advisories: not measured, as that needs cargo-audit and `guards fetch`")
        return
    config = subject.scratch / "advisories.toml"
    config.write_text("[advisories]\nignore-lists = []\n")
    subject = Subject(subject.root, config, subject.scratch, subject.runs)
    command = subject.guards(subject.root, "advisories", "--format", "json")
    (ours,) = side_by_side(subject.runs, command)
    found = {
        (at["path"], finding["code"].partition("/")[2], finding["subject"], at["found"])
        for finding in json.loads(ours.stdout)["findings"]
        if finding["subject"].startswith("RUSTSEC")
        for at in finding["locations"]
    }
    audit = [program, "audit", "--json", "--no-fetch", "--stale"]
    # Asking the index about yanks is other work, and would only slow it down.
    settings = subject.scratch / "audit/.cargo/audit.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text("[yanked]\nenabled = false\n")
    locks = [folder / "Cargo.lock" for folder in subject.locked(subject.root)]
    seconds, theirs = 0.0, set()
    for lock in locks:
        files = "--db", str(database.folder), "--file", str(lock)
        run = timed([*audit, *files], subject.scratch / "audit")
        seconds += run.seconds
        report = json.loads(run.stdout)
        kinds = {"vulnerable": report["vulnerabilities"]["list"], **report["warnings"]}
        path = lock.relative_to(subject.root).as_posix()
        theirs |= {
            (path, kind, each["advisory"]["id"], each["package"]["version"])
            for kind in ("vulnerable", "unsound", "unmaintained")
            for each in kinds.get(kind, ())
        }
    print(
        f"advisories: {ours.seconds:.3f} s; cargo-audit on {len(locks)} locks: {seconds:.1f} s;"
        f" {seconds / ours.seconds:.0f} times faster"
    )
    print(f"  {len(found)} places; {len(found ^ theirs)} differ", *sorted(found ^ theirs)[:10])
