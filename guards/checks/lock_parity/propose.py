"""`[[lock-parity]]`: which locks belong together."""

from collections.abc import Iterator

from guards.cargo.local_graph import path_closure
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.checks.lock_families import covered, lock_families
from guards.checks.proposal import Proposal, Trial, pattern_for
from guards.policy.folders import is_own_code, nearest_root
from guards.repo import paths
from guards.words import count


def propose(trial: Trial) -> Iterator[Proposal]:
    model = trial.model
    locked = [w for w in model.workspaces if w.lock_path in model.lock_paths]
    if len(locked) < 2:
        return
    own = [workspace for workspace in locked if is_own_code(workspace.folder)]
    families = list(lock_families(model, own))
    grouped: set[Workspace] = set()
    entries = []
    for patterns in families:
        members = covered(patterns, locked)
        grouped.update(members)
        comment = (
            f"These {len(members)} locks hold each crate at one version, so CI builds it once."
        )
        entries.append(_group(comment, patterns))
    rest = [workspace for workspace in own if workspace not in grouped]
    core = _linked(model, rest) or ([] if families else rest)
    if len(core) > 1:
        comment = f"These {len(core)} locks hold each crate at one version."
        entry = _group(comment, _patterns(core, locked))
        drift = len(trial.findings(entry)) if families else 0
        if drift:
            comment = (
                f"{len(core)} more locks build the same in-tree crates, and differ in "
                f"{count(drift, 'crate')}. To hold them together too:"
            )
            entry = entry._replace(comment=comment, is_active=False, remarks={})
        else:
            grouped.update(core)
        entries.append(entry)
    if not grouped:
        # With no entry, all the locks would be one group, and a fixture's would follow a fix.
        chosen = own or locked
        patterns = ["**"] if chosen == locked else _patterns(chosen, locked)
        but = "" if chosen == locked else ", but for fixtures and vendored code"
        yield _group(f"Every lock holds each crate at one version{but}.", patterns)
        return
    yield from entries
    if left := len(locked) - len(grouped):
        comment = f'Compared with no other: {count(left, "lock")}. `paths = ["**"]` takes in all.'
        yield Proposal("lock-parity", comment, None, is_active=False)


def _group(comment: str, patterns: list[str]) -> Proposal:
    remarks = {
        "prefer": "`guards --align` never moves a pin down: the newer may be a security fix."
    }
    entry = {"paths": patterns, "prefer": "highest"}
    return Proposal("lock-parity", comment, [entry], remarks=remarks)


def _linked(model: Model, workspaces: list[Workspace]) -> list[Workspace]:
    """The outermost workspace and those that build one of its crates, if there are any."""
    if not workspaces:
        return []
    first = min(workspaces, key=lambda workspace: nearest_root(workspace.folder))
    crates = set(path_closure(model, first)[0])
    linked = [w for w in workspaces if w is first or crates.intersection(path_closure(model, w)[0])]
    return linked if len(linked) > 1 else []


def _patterns(chosen: list[Workspace], locked: list[Workspace]) -> list[str]:
    """The locks by name, or everything less the others if that is shorter."""
    listed = [pattern_for(workspace.lock_path) for workspace in chosen]
    kept = {folder for w in chosen for folder in (w.folder, *paths.ancestors(w.folder))}
    others = {
        next((f for f in [*paths.ancestors(w.lock_path)][::-1] if f not in kept), w.lock_path)
        for w in set(locked).difference(chosen)
    }
    inverse = ["**", *(f"!{pattern_for(path)}" for path in sorted(others))]
    return min(inverse, listed, key=len)
