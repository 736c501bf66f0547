"""The locks and manifests that a fix could not take into account."""

from collections.abc import Sequence

from guards.cargo.workspace import LOCK, MANIFEST
from guards.edit.transaction import Draft, Problem
from guards.repo import paths
from guards.words import some_of


def unreadable_problems(draft: Draft, folders: Sequence[str] = ("",)) -> list[Problem]:
    model = draft.model
    _ = model.live_locks  # Reading them is what finds the faults.

    def is_concerned(path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in folders)

    problems = []
    if unseen := list(filter(is_concerned, model.left_out)):
        message = f"the sparse checkout lacks {some_of(unseen, 1)}"
        problems.append(Problem(message, help="run `git sparse-checkout disable` first"))
    return problems + [
        Problem(f"cannot read {path}:{fault.line}: {fault.cause}", help="mend it, or exclude it")
        for path, fault in model.files.checked_faults.items()
        if paths.base_name(path) in (MANIFEST, LOCK)
        and is_concerned(path)
        and not draft.config.is_allowed("files/unreadable", path, path)
    ]
