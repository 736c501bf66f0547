"""What a fix did, and its notes, in words."""

from collections.abc import Iterator

from guards.fix_result import Done, FixReport, Note, done
from guards.report.lock_changes import describe_moves
from guards.words import count, some_of

_MOST_NAMES = 12


def describe_done(step: Done, report: FixReport) -> Iterator[str]:
    def verb(planned: str, past: str) -> str:
        return f"would {planned}" if report.is_dry_run else past

    match step:
        case done.Rewrote(label, unit, places):
            files = count(len({at.path for at in places}), "manifest" if unit == "pin" else "file")
            if places:
                yield f"{label}: {verb('rewrite', 'rewrote')} {count(len(places), unit)} in {files}"
        case done.Relocked(label, locks, created):
            if created:
                yield f"{label}: created {some_of(created)}"
            if locks:
                yield f"{label}: refreshed {count(len(locks), 'lock')}"
        case done.WouldRelock(label, locks):
            if locks:
                yield (
                    f"{label}: would have cargo settle "
                    f"{count(len(locks), 'lock')}: {some_of(locks)}"
                )
        case done.WouldMove(changes, created):
            yield from (f"would create {path}" for path in created)
            yield from describe_moves(changes, "would move")
            if changes or created:
                yield "this plan is provisional: cargo has the last word on each lock"
        case done.WouldLookForReleases(crates, lock_count):
            extent = f"{count(crates, 'crate')} in {count(lock_count, 'lock')}"
            yield f"would ask cargo for newer releases of {extent}"
        case done.Verified(lock_count):
            yield f"cargo confirmed {count(lock_count, 'lock')}"
        case done.InventoryEdited(path, is_new, added, updated, removed):
            if is_new:
                yield f"licenses: {verb('create', 'created')} {path}"
            for action, names in (
                (verb("add", "added"), added),
                (verb("update", "updated"), updated),
                (verb("remove", "removed"), removed),
            ):
                if names:
                    listed = some_of(sorted(set(names)), _MOST_NAMES)
                    yield f"licenses: {action} {count(len(names), 'row')} in {path}: {listed}"
        case done.WouldAskForRows(to_add, to_update, workspaces):
            for action, names in (("add", to_add), ("update", to_update)):
                if names:
                    listed = some_of(names, _MOST_NAMES)
                    yield f"licenses: would {action} rows from cargo's metadata for {listed}"
            if workspaces:
                where = f"{count(len(workspaces), 'workspace')}: {some_of(workspaces, _MOST_NAMES)}"
                yield f"licenses: would run cargo in {where}"
        case done.LicenseChanged(crate, version, old, new):
            yield (
                f"licenses: {crate} {version} is under {new}, where its row said {old or 'nothing'}"
            )
        case done.NoLicenseStated(crate, file):
            has = f"only the file {file}" if file else "none"
            yield f"licenses: {crate} has an empty license cell: it states {has}"
        case _:
            raise TypeError(step)


def describe_note(note: Note, report: FixReport) -> Iterator[str]:
    match note:
        case done.Aligned(written, compared):
            aligned = f"{count(written, 'lock')} already aligned"
            yield from _ending(
                report, compared, aligned if written else "there is no lock to align"
            )
        case done.Bumped(compared, is_newest):
            newest = "every pin is already as new as it can be"
            yield from _ending(report, compared, newest if is_newest else "no pin moved")
        case done.Repinned(crates) if report.files:
            extent = (
                f"{count(len(report.files), 'file')}, {count(report.cargo_calls, 'cargo call')}"
            )
            yield f"repinned {some_of(crates, 8)}: {extent}"
        case done.Repinned(crates):
            reason = "" if report.result.left else f": {some_of(crates)} already had that pin"
            yield f"nothing moved{reason}"
        case done.AllOrNothing():
            yield "nothing was written; `--keep-going` writes all that can be moved"
        case done.WereStale(locks):
            if locks := [path for path in locks if path in report.files]:
                yield f"{count(len(locks), 'stale lock')} got refreshed too: {some_of(locks)}"
        case done.HeldBack(crate, version, limit, workspace):
            yield f"{crate} stops at {version}, not {limit}: {workspace} can take no newer"
        case done.WouldLeaveRange(ranges):
            yield (
                "not refreshed, since cargo would leave the range "
                f"or source: {some_of(ranges, 8)}; "
                "`guards bump CRATE@VERSION` sets one within it"
            )
        case done.AllowedToDiffer(at):
            yield f"{at.path}:{at.line} is left alone: it is allowed to differ"
        case done.SecondName(at, key, crate):
            yield f"{at.path}:{at.line} is left alone: `{key}` is a second {crate}"
        case done.NotTried(workspaces):
            if workspaces:
                yield f"cargo has not tried the pin where there is no lock: {some_of(workspaces)}"
        case done.OtherFindings(guard, number):
            if number:
                yield f"`guards {guard}` has {count(number, 'finding')} of other kinds"
        case _:
            raise TypeError(note)


def _ending(report: FixReport, compared: list[str], when_idle: str) -> Iterator[str]:
    diff = report.diff
    yield from (f"created {path}" for path in diff.created)
    if diff.updated:
        # Each distinct set of third-party packages is one more build in CI.
        old, new = (
            len({locks[path].third_party for path in compared if path in locks})
            for locks in (diff.before, diff.after)
        )
        gain = f"{count(old, 'distinct resolution')} → {new:,}"
        yield f"{gain}, in {count(report.cargo_calls, 'cargo call')}"
    elif not (diff.created or any(map(_is_a_plan, report.result.done))):
        yield "no pin moved" if report.result.left else when_idle


def _is_a_plan(step: Done) -> bool:
    if isinstance(step, done.WouldMove):
        return bool(step.changes or step.created)
    return isinstance(step, done.WouldLookForReleases)
