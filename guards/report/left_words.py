"""What a fix left, in words: what, why, and the command that would do it."""

from collections.abc import Sequence
from typing import NamedTuple

from guards.errors import Unreadable
from guards.fix_result import Left, left
from guards.words import count, some_of

_MOST_ERROR_LINES = 12
_MOST_WORKSPACES = 8
_NETWORK = "network failure seems to have happened"
_FORCE = "`--force` takes it all the same"
_OUTCOMES = {
    "unchanged": "left as it was",
    "stale": "left stale",
    "stopped": "the repin cannot finish",
}


class Words(NamedTuple):
    message: str
    paths: Sequence[str]
    details: Sequence[str] = ()
    help: str = ""


def describe_left(item: Left) -> Words:
    match item:
        case left.Unresolved(workspaces, locks, error, outcome):
            names = some_of(workspaces, _MOST_WORKSPACES)
            names = f"{count(len(workspaces), 'workspace')} ({names})" if workspaces[1:] else names
            return Words(
                f"cargo cannot resolve {names}: {_OUTCOMES[outcome]}",
                locks,
                _error_lines(error),
                _advice_on(error),
            )
        case left.Blocked():
            return _blocked(item)
        case left.Refused(locks, risk):
            message = f"{describe_risk(risk)}, and no other release will do: left as it was"
            return Words(
                message, locks, [f"in {in_locks(locks)}"], f"change the manifests; {_FORCE}"
            )
        case left.StillAffected():
            return _still_affected(item)
        case left.NoLockToBump():
            advice = "commit a Cargo.lock, or run `cargo update` where git ignores it"
            return Words("there is no lock to bump", (), help=advice)
        case left.AllowedNotBumped(crates, locks):
            kept = f"an [[allow]] keeps the pin in {in_locks(locks)}"
            message = f"{some_of(crates)} could be newer, but {kept}"
            return Words(message, locks, help="`guards bump CRATE@VERSION` moves it there too")
        case left.WouldAddError(paths, finding):
            what = f"{some_of(paths)} is left alone" if paths else "nothing was written"
            added = f"error[{finding.code}]: {finding.message}"
            return Words(
                f"{what}: the fix would add an error",
                paths,
                [added],
                "`--force` writes it all the same",
            )
        case left.ConflictStays(path, kind, subject):
            reason, advice = {
                "manifest": (f"{subject} is in conflict too", "resolve that, then run this again"),
                "commit": (
                    f"each side moved {subject} to another commit",
                    "take one side with `git checkout --ours` or `--theirs`, then run this again",
                ),
                "unreadable": (f"one side cannot be read: {subject}", "resolve it by hand"),
            }[kind]
            return Words(f"{path} stays in conflict: {reason}", [path], help=advice)
        case left.OldCopyStays():
            return _old_copy(item)
        case left.NotAccepted(path, error):
            # Cargo's own advice is to drop a flag that the user never gave.
            details = _error_lines(error.partition("\nhelp:")[0])
            message = f"cargo does not accept {path}: left as it was"
            return Words(message, [path], details, "`guards --fix` refreshes a stale lock")
        case left.NoRest(rounds):
            message = f"the locks were still changing after {count(rounds, 'round')}"
            return Words(message, (), help="`guards lock-parity` shows what is left")
        case left.StillFound(finding):
            places = some_of(f"{at.path}:{at.line} holds {at.found}" for at in finding.locations)
            paths = tuple(sorted({at.path for at in finding.locations}))
            return Words(finding.message, paths, [places], finding.help)
        case left.CannotRead(fault):
            return describe_unreadable(fault)
        case left.SparseCheckout(absent):
            message = f"the sparse checkout lacks {some_of(absent, 1)}"
            return Words(message, absent, help="run `git sparse-checkout disable` first")
        case left.BehindSymlink(path):
            return Words(f"{path} is left alone: it is behind a symlink", [path])
        case left.ChangedMeanwhile(path):
            message = f"{path} changed while the fix ran, and is left as it is now"
            return Words(message, [path], help="run the command again")
        case left.EditsUndoEachOther(guard, path):
            message = f"{path} is left alone: the {guard} fixes undo each other there"
            return Words(message, [path], help="let only one entry cover each place")
        case left.NoRowWritten(crates, manifest, error):
            fate = "failed in" if error else "does not list it for"
            advice = _advice_on(error) or "correct that workspace and run this again"
            advice += ", or write the rows by hand"
            if "--locked" in error:
                advice = "the lock is stale: run `guards lock-health --fix`, then this again"
            message = f"no row written for {some_of(crates)}: `cargo metadata` {fate} {manifest}"
            return Words(message, [manifest], _error_lines(error), advice)
    raise TypeError(item)


def describe_unreadable(error: Unreadable) -> Words:
    message = f"cannot read {error.path}:{error.line}: {error.cause}"
    return Words(message, [error.path], help="correct it, or exclude it")


def describe_risk(risk: left.Risk) -> str:
    kind, crate, version, fact, detail = risk
    said = {
        "yanked": "is yanked",
        "rust-version": f"needs Rust {fact}, above the workspace's rust-version {detail}",
        "young": f"is of {fact}, within the minimum age of {detail} days",
        "new-error": f"would add an error[{fact}]: {detail}",
    }
    return f"{crate} {version} {said.get(kind) or f'is {kind} ({fact}: {detail})'}"


def _still_affected(item: left.StillAffected) -> Words:
    crate, objection = item.crate, item.objection
    message = f"{crate} {item.held} keeps {item.advisory} in {in_locks(item.locks)}"
    details = describe_objection(objection, crate) if objection else []
    if item.is_patched and not item.is_indexed:
        details = [f"no index here lists {crate}; `guards bump {crate}@VERSION` names a release"]
    elif not details:
        details = [
            f"no {crate} {item.held.range} is safe" if item.is_patched else "no release is patched"
        ]
    repins = (
        f"`guards repin {name}@{held.removesuffix('.x')} --version {to}`"
        for name, held, to in item.repins
    )
    if item.repins:
        advice = f"a manifest must change: {some_of(repins, len(item.repins))}"
    else:
        advice = f"`guards why {crate}` shows what needs it"
    return Words(message, item.locks, details, advice)


def in_locks(paths: Sequence[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{count(len(paths), 'lock')}: {some_of(paths)}"


def _blocked(item: left.Blocked) -> Words:
    crate, demands = item.crate, item.objection.demands
    message = f"{crate} stays at {item.held}, not {item.target}, in {in_locks(item.locks)}"
    allow = "an [[allow]] entry accepts the difference"
    others = " ".join(dict.fromkeys(d.dependent for d in demands if d.dependent != crate))
    if risk := item.objection.risk:
        advice = f"raise that rust-version, or {allow}" if risk.kind == "rust-version" else _FORCE
    elif any(demand.place for demand in demands):
        move = f"guards repin {crate} --version {item.target}"
        advice = f"change that requirement and run this again, or run `{move}`"
    elif item.held > item.target:
        advice = f"`guards bump {crate}@{item.held}` moves the other locks up; {allow}"
    elif others:
        advice = f"`guards bump {others}` looks for a release that accepts it; {allow}"
    else:
        advice = f"`guards why {crate}` shows what depends on it; {allow}"
    return Words(message, item.locks, describe_objection(item.objection, crate), advice)


def describe_objection(objection: left.Objection, moved: str) -> list[str]:
    demands, kind, crate, old, new = objection[:5]
    if demands:
        return list(map(describe_demand, demands))
    if objection.risk:
        return [describe_risk(objection.risk)]
    reasons = {
        "replace": f"a [replace] stands in for {crate} {old}",
        "frozen": f"it needs another {crate} than {old}, which is to stay",
        "source": f"it would take {crate} from {new} rather than {old}",
        "range": f"{crate} would leave {moved} {old} for another range",
        "no-version": f"no version of {crate} would then do",
        "cargo": "; ".join(_error_lines(new)),
    }
    return [reasons.get(kind) or "it fits only if other pins move too"]


def describe_demand(demand: left.Demand) -> str:
    needs = f"requires {demand.crate} {demand.requirement}"
    if at := demand.place and demand.place.location():
        return f"{demand.dependent} {needs} ({at.path}:{at.line})"
    return f"{demand.dependent} {demand.version} {needs}"


def _old_copy(item: left.OldCopyStays) -> Words:
    crate = item.crate
    details = [
        f"in {count(len(item.locks), 'lock')}: {some_of(item.locks)}",
        f"{crate} is needed by {some_of(item.dependents)}",
    ]
    advice = f"`guards why {crate}` shows the requirements"
    if item.through:
        details.append(f"the manifests bring that in through {some_of(item.through)}")
        advice = f"repin {some_of(item.through)} too, or [patch] {crate} in those workspaces"
    elif item.has_unused_patch:
        advice = f"the [patch] for {crate} is unused: its version must meet the requirements"
    elif not item.is_to_registry:
        advice = f"declare {crate} with that pin there, or [patch] it; {advice}"
    message = f"{crate} {item.held} does not give way to {item.wanted}"
    return Words(message, item.locks, details, advice)


def _advice_on(error: str) -> str:
    if "toolchain" in error.partition("\n")[0]:
        return "set RUSTUP_TOOLCHAIN to an installed toolchain, or install this one"
    return "run this again where cargo can reach that source" if _NETWORK in error else ""


def _error_lines(error: str) -> list[str]:
    lines = [line.strip() for line in error.removeprefix("error: ").splitlines()]
    lines = [line for line in lines if line and line != "Caused by:"]
    if _NETWORK in lines:
        # What lies between is cargo's own folder, and general advice.
        return [lines[0], lines[-1]]
    if len(lines) > _MOST_ERROR_LINES:
        lines[_MOST_ERROR_LINES - 3 : -2] = ["..."]
    return lines
