"""What a fix did, and its notes, in words."""

from collections import Counter
from collections.abc import Iterator

from guards.fix_result import Done, FixReport, Note, done
from guards.report.changes_text import NO_DATABASE, section_lines
from guards.report.left_words import describe_left, describe_objection, describe_risk, in_locks
from guards.report.lock_changes import Section, move_rows, move_totals
from guards.words import count, some_of

_MOST_NAMES = 12


def describe_done(step: Done, report: FixReport) -> Iterator[str]:
    def verb(planned: str, past: str) -> str:
        return f"would {planned}" if report.mode != "write" else past

    match step:
        case done.Rewrote(label, unit, places):
            files = count(len({at.path for at in places}), "manifest" if unit == "pin" else "file")
            if places:
                yield f"{label}: {verb('rewrite', 'rewrote')} {count(len(places), unit)} in {files}"
        case done.Relocked(label, locks, created):
            if created:
                yield f"{label}: {verb('create', 'created')} {count(len(created), 'lock')}"
            if locks:
                yield f"{label}: {verb('refresh', 'refreshed')} {count(len(locks), 'lock')}"
        case done.WouldRelock(label, locks):
            if locks:
                yield (
                    f"{label}: would have cargo settle "
                    f"{count(len(locks), 'lock')}: {some_of(locks)}"
                )
        case done.WouldMove(changes, created):
            yield from (f"would create {path}" for path in created)
            yield from move_totals(changes, "would move")
            by_kind = {
                title: move_rows([change for change in changes if change.kind == kind])
                for title, kind in (("downgrades", "downgraded"), ("upgrades", "upgraded"))
            }
            yield from section_lines(Section(*each) for each in by_kind.items() if each[1])
        case done.MergedLocks(locks):
            if locks:
                yield f"lock-health: {verb('merge', 'merged')} both sides of {in_locks(locks)}"
                yield "`git add` marks each lock as resolved"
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
        case done.Aligned(selected, compared, since):
            aligned = f"{count(len(selected), 'lock')} already aligned"
            aligned += f" with what changed since {since}" if since else ""
            yield from _ending(
                report, compared, aligned if selected else "there is no lock to align"
            )
        case done.Bumped(compared, is_newest):
            newest = "every pin is already as new as it can be"
            yield from _ending(report, compared, newest if is_newest else "no pin moved")
        case done.Repinned(crates, along) if report.files:
            if along:
                yield f"{some_of(along, len(along))} moved along, to keep the pin that they share"
            extent = (
                f"{count(len(report.files), 'file')}, {count(report.cargo_calls, 'cargo call')}"
            )
            verb = "repinned" if report.mode == "write" else "would repin"
            yield f"{verb} {some_of(crates, len(crates))}: {extent}"
        case done.Repinned(crates):
            reason = "" if report.result.left else f": {some_of(crates)} already had that pin"
            yield f"nothing moved{reason}"
        case done.AllOrNothing("atomic"):
            yield "nothing was written; without `--atomic`, the other workspaces are"
        case done.AllOrNothing():
            yield "nothing was written; `--keep-going` writes all that can be moved"
        case done.WereStale(locks):
            if locks := [path for path in locks if path in report.files]:
                yield f"{count(len(locks), 'stale lock')} got refreshed too: {some_of(locks)}"
        case done.HeldBack(crate, version, limit, workspace, objection):
            reason = some_of(describe_objection(objection, crate))
            yield f"{crate} stops at {version}, not {limit}: in {workspace}, {reason}"
        case done.PassedOver(risk, chosen):
            yield f"the group takes {risk.crate} {chosen}, since {describe_risk(risk)}"
        case done.RiskTaken(risk, locks):
            yield f"warning: {describe_risk(risk)}; taken in {in_locks(locks)}"
        case done.NewErrors(errors, are_fixable) if are_fixable:
            for code, number in Counter(error.code for error in errors).items():
                step = f"`guards {code.partition('/')[0]} --fix`"
                yield f"next: {step}, for {count(number, f'new {code} error')}"
        case done.NewErrors(errors):
            for error in errors[:_MOST_NAMES]:
                yield f"warning: this adds an error[{error.code}]: {error.message}"
            if rest := errors[_MOST_NAMES:]:
                yield f"warning: this adds {count(len(rest), 'more error')}; `guards` shows them"
        case done.NoDatabase():
            yield NO_DATABASE
        case done.NoIndexFacts(crates, error):
            if error:
                cause = error.rpartition("\n")[2].strip()
                yield f"warning: the index could not be updated, so a yank may be missed: {cause}"
            if crates:
                unchecked = "yanks, `rust-version` and age were not checked"
                yield f"warning: {unchecked} for {some_of(crates)}: no index here lists them"
        case done.LocksNotSeen(locks):
            if locks:
                yield f"not bumped, since git ignores them: {in_locks(locks)}"
        case done.Tolerated(item):
            words = describe_left(item)
            yield "; ".join(filter(None, [f"warning: {words.message}", *words.details, words.help]))
        case done.TighterKept(at, requirement):
            yield f"{at.path}:{at.line} keeps `{requirement}`, which is tighter"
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
                yield f"`guards {guard}` has {count(number, 'other finding')}"
        case _:
            raise TypeError(note)


def describe_mode(report: FixReport) -> list[str]:
    return {
        "write": [],
        "preview": ["this is a preview: nothing was written"],
        "dry-run": ["this is a dry run: cargo was not asked, and it has the last word on a lock"],
    }[report.mode]


def _ending(report: FixReport, compared: list[str], when_idle: str) -> Iterator[str]:
    diff = report.diff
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
