"""Git packages that are locked with no commit, or at another than their `rev` seems to name."""

from collections.abc import Iterator

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.source import COMMIT
from guards.finding import Finding, Location, Undecided
from guards.words import command

_CODE = "lock-health/unpinned-git"
_WHOLE_ID = 40

_Entries = list[tuple[Lock, Package]]


def judge_git_pins(model: Model) -> tuple[list[Finding], list[Undecided]]:
    entries = [(lock, p) for lock in model.live_locks.values() for p in lock.git_packages]
    commits = {package.commit.lower() for _, package in entries}
    wrong: dict[str, _Entries] = {}
    doubtful: dict[str, _Entries] = {}
    undecided = []
    for lock, package in entries:
        rev = _other_id(package)
        if not package.commit or (rev and any(commit.startswith(rev) for commit in commits)):
            wrong.setdefault(package.name, []).append((lock, package))
        elif rev.isdigit() and len(rev) < _WHOLE_ID:
            reason = f"{package.name}'s `rev`, {rev}, is a tag or is not the commit that is locked"
            undecided.append(Undecided(lock.path, lock.location(package, "source").line, reason))
        elif rev:
            doubtful.setdefault(package.name, []).append((lock, package))
    return [*_errors(wrong), *_warnings(doubtful)], undecided


def _other_id(package: Package) -> str:
    """Its `rev`, if that looks like an id and is not the commit. One like `refs/pull/7` is none."""
    assert package.source is not None
    _, _, kind, reference = package.source
    is_id = kind == "rev" and COMMIT.fullmatch(reference)
    is_other = is_id and not package.commit.lower().startswith(reference.lower())
    return reference.lower() if is_other else ""


def _errors(by_name: dict[str, _Entries]) -> Iterator[Finding]:
    for name, entries in by_name.items():
        contrary = [package for _, package in entries if package.commit]
        faults = ["with no commit"] * (len(contrary) < len(entries))
        faults += ["at a commit that is not its `rev`"] * bool(contrary)
        yield Finding(
            _CODE,
            name,
            f"{name} is locked from git {' or '.join(faults)}",
            _repin_help(contrary[0])
            if contrary
            else "`guards --fix` pins the commit that cargo would take today",
            _places(entries),
            fixable=not contrary,
        )


def _warnings(by_name: dict[str, _Entries]) -> Iterator[Finding]:
    """Cargo locks an annotated tag's id as the tagged commit, and only the remote can tell."""
    for name, entries in by_name.items():
        yield Finding(
            _CODE,
            name,
            f"{name} is locked at a commit that is not its `rev`, unless that is a tag",
            _repin_help(entries[0][1]),
            _places(entries),
            severity="warning",
        )


def _repin_help(package: Package) -> str:
    repin = command("repin", package.name, "--rev", _other_id(package))
    return f"cargo builds the locked commit; {repin} locks the one that the manifests state"


def _places(entries: _Entries) -> tuple[Location, ...]:
    return tuple(lock.location(p, "source", p.commit or "no commit") for lock, p in entries)
