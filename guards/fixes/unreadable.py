"""The locks and manifests that a fix could not take into account."""

from collections.abc import Sequence

from guards.cargo.workspace import LOCK, MANIFEST
from guards.fixes.draft import Draft, Problem
from guards.repo import paths
from guards.words import some_of


def unreadable_problems(draft: Draft, folders: Sequence[str] = ("",)) -> list[Problem]:
    files = draft.model.files
    _ = draft.model.live_locks  # Reading them is what finds the faults.
    unseen = [p for p in draft.model.left_out if any(paths.is_within(p, f) for f in folders)]
    advice = "run `git sparse-checkout disable` first"
    lacking = [Problem(f"the sparse checkout lacks {some_of(unseen, 1)}", help=advice)]
    return (lacking if unseen else []) + [
        Problem(f"cannot read {path}:{fault.line}: {fault.cause}", help="mend it, or exclude it")
        for path, fault in files.faults.items()
        if paths.base_name(path) in (MANIFEST, LOCK)
        and any(paths.is_within(path, folder) for folder in folders)
        and not files.exclude.covers(path)
        and not draft.config.is_allowed("files/unreadable", path, path)
    ]
