"""`[[lock-parity]]` and `[lock-health]`: which locks belong together, and which must exist."""

from collections.abc import Iterator
from posixpath import commonpath

from guards.cargo.local_graph import path_closure
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.checks.proposal import Entry, list_key, pattern_for
from guards.commands.init_trial import Trial
from guards.policy.folders import examples_folder, is_own_code, nearest_root
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.words import count

_LEAST_SIBLINGS = 3
_MOST_LISTED = 6


def propose_lock_groups(trial: Trial) -> Iterator[Entry]:
    model = trial.model
    locked = [w for w in model.workspaces if w.lock_path in model.lock_paths]
    if len(locked) < 2:
        return
    own = [workspace for workspace in locked if is_own_code(workspace.folder)]
    families = list(_families(model, own))
    grouped: set[Workspace] = set()
    entries = []
    for patterns in families:
        members = _covered(patterns, locked)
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
        drift = len(trial.outcome(entry).findings) if families else 0
        if drift:
            comment = (
                f"{len(core)} more locks build the same in-tree crates, and differ in "
                f"{count(drift, 'crate')}. To hold them together too:"
            )
            entry = entry._replace(comment=comment, is_active=False)
        else:
            grouped.update(core)
        entries.append(entry)
    if not grouped:
        yield _group("Every lock holds each crate at one version.", ["**"])
        return
    yield from entries
    if left := len(locked) - len(grouped):
        comment = f'Compared with no other: {count(left, "lock")}. `paths = ["**"]` takes in all.'
        yield Entry("lock-parity", comment, [], is_active=False)


def _group(comment: str, patterns: list[str]) -> Entry:
    return Entry("lock-parity", comment, ["[[lock-parity]]", list_key("paths", patterns)])


def _covered(patterns: list[str], workspaces: list[Workspace]) -> list[Workspace]:
    chosen = set(Patterns(patterns).select([workspace.lock_path for workspace in workspaces]))
    return [workspace for workspace in workspaces if workspace.lock_path in chosen]


def _families(model: Model, workspaces: list[Workspace]) -> Iterator[list[str]]:
    """The patterns for all the examples, and for each other folder of like workspaces."""
    examples = [folder for w in workspaces if (folder := examples_folder(w.folder))]
    taken: list[Workspace] = []
    if len(examples) > 1:
        folders = sorted(set(examples))
        patterns = [pattern_for(folder) for folder in folders]
        if len(folders) > _MOST_LISTED:
            patterns = sorted({f"**/{paths.base_name(folder)}" for folder in folders})
        taken = _covered(patterns, workspaces)
        yield patterns
    by_top: dict[str, list[str]] = {}
    for workspace in set(workspaces).difference(taken):
        is_nested = any(f and model.manifest(f) for f in paths.ancestors(workspace.folder))
        if "/" in workspace.folder and not is_nested:
            by_top.setdefault(workspace.folder.partition("/")[0], []).append(workspace.folder)
    for _, folders in sorted(by_top.items()):
        if len(folders) >= _LEAST_SIBLINGS:
            # No lock may be in two groups, which could prefer different versions.
            common = commonpath(folders)
            inner = sorted({f for f in examples if taken and paths.is_within(f, common)})
            yield [pattern_for(common), *(f"!{pattern_for(folder)}" for folder in inner)]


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


def propose_required_locks(trial: Trial) -> Iterator[Entry]:
    """Only where every workspace has a lock today: libraries often commit none."""
    model = trial.model
    everything = model.workspaces
    own = [w for w in everything if w.lock_path in model.lock_paths and is_own_code(w.folder)]
    for patterns in (["**"], *_families(model, own)):
        workspaces = _covered(patterns, everything)
        if len(workspaces) > 1 and all(w.lock_path in model.lock_paths for w in workspaces):
            comment = "Each of these workspaces has a lock, and a new one must too."
            lines = ["[lock-health]", list_key("require-locks", patterns)]
            yield Entry("lock-health", comment, lines)
            return
