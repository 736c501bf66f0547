"""Proposing `[licenses]`: finding the inventory and the policy, and the settings that fit them."""

import re
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.licenses import MISSING
from guards.checks.licenses.inventory import Inventory
from guards.checks.proposal import Proposal, Trial, pattern_for
from guards.errors import Unreadable
from guards.policy.folders import examples_folder, is_own_code, nearest_root
from guards.repo import paths
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

_INVENTORY_NAME = re.compile(r"licen[sc]|third|3rd|depend|crates|notice|attribution|bom", re.I)
_POLICY_NAMES = ("deny.toml", ".deny.toml", ".cargo/deny.toml", ".config/deny.toml")
# Stricter settings win unless they leave this many more rows missing than the best ones do.
_FEW_ROWS = 3


def propose(trial: Trial) -> Iterator[Proposal]:
    model = trial.model
    inventory = _find_inventory(model)
    home = paths.parent(inventory.path) if inventory else ""
    policy = _find_policy(model, home)
    if policy and not inventory:
        home = _governed_folder(model, policy)
    keys: dict[str, object] = {
        "inventory": inventory.path if inventory else paths.child(home, "dependency-licenses.csv"),
        **({"policy": policy} if policy else {}),
    }
    if inventory:
        comment = "Every third-party crate has a row" + (", and meets the policy" if policy else "")
        entries = [
            Proposal(
                "licenses",
                f"{comment}.",
                keys | more,
                remarks=dict.fromkeys(list(more)[:1], remark),
            )
            for remark, more in _candidate_settings(model, inventory)
        ]
        missing = [sum(f.code == MISSING for f in trial.findings(e)) for e in entries]
        yield entries[next(n for n, rows in enumerate(missing) if rows <= min(missing) + _FEW_ROWS)]
    elif policy:
        which = "these workspaces" if home else "every workspace"
        comment = f"To hold {which} to the policy (`guards --fix` then makes the inventory):"
        scope = {"paths": [pattern_for(home)]} if home else {}
        yield Proposal("licenses", comment, keys | scope, is_active=False)


def _find_policy(model: Model, home: str) -> str | None:
    """Return the nearest policy at or above `home`, or else the outermost one elsewhere."""
    above = (
        paths.child(f, name) for f in (home, *paths.ancestors(home), "") for name in _POLICY_NAMES
    )
    others = (path for name in _POLICY_NAMES if "/" not in name for path in model.files.named(name))
    own = sorted((path for path in others if is_own_code(paths.parent(path))), key=nearest_root)
    return next((path for path in (*above, *own) if _is_policy(model, path)), None)


def _governed_folder(model: Model, path: str) -> str:
    """Return the folder whose workspaces a file applies to: the root, for a file in `ci/`."""
    folder = paths.parent(path)
    if paths.base_name(folder) in (".cargo", ".config"):
        folder = paths.parent(folder)
    return folder if any(paths.is_within(w.folder, folder) for w in model.workspaces) else ""


def _is_policy(model: Model, path: str) -> bool:
    """Whether the file has [licenses] or [sources], or is broken, which the guard then reports."""
    if path not in model.files.checked:
        return False
    document = model.files.toml(path)
    return not isinstance(document, TomlFile) or not document.data.keys().isdisjoint(
        ("licenses", "sources")
    )


def _find_inventory(model: Model) -> Inventory | None:
    tables = [path for path in model.files.checked if path.lower().endswith((".csv", ".tsv"))]
    for path in sorted(tables, key=nearest_root):
        file = model.files.text(path) if is_own_code(paths.parent(path)) else None
        inventory = _readable_part(file) if isinstance(file, TextFile) else None
        if inventory and (inventory.layout or _INVENTORY_NAME.search(paths.base_name(path))):
            return inventory
    return None


def _readable_part(file: TextFile) -> Inventory | None:
    """Parse the file up to its first broken row, so that a damaged inventory is still found."""
    text = file.text
    for _ in range(2):
        try:
            return Inventory(file.path, file.encode(text), {})
        except Unreadable as fault:
            text = "\n".join(text.split("\n", fault.line)[: fault.line - 1])
    return None


def _candidate_settings(
    model: Model, inventory: Inventory
) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield the possible settings for which crates need a row, strictest first, with remarks."""
    own = [w for w in model.workspaces if is_own_code(w.folder) and not examples_folder(w.folder)]
    homes = (paths.parent(inventory.path), "")
    home = next((w for folder in homes for w in own if w.folder == folder), None)
    if home and inventory.layout == "component":
        yield (
            "This layout covers one workspace, and leaves out build and test crates.",
            {
                "paths": [pattern_for(home.manifest.path)],
                "direct-only": [pattern_for(home.folder)],
                "kinds": ["normal"],
            },
        )
        return
    yield "", {}
    scope: dict[str, object] = {}
    if folder := _governed_folder(model, inventory.path):
        scope = {"paths": [pattern_for(folder)]}
        own = [w for w in own if paths.is_within(w.folder, folder)]
        yield "The inventory covers the workspaces in its own folder.", scope
    listed = [
        w
        for w in own
        if 2 * sum(m.name.lower() in inventory.by_name for m in w.members) > len(w.members)
    ]
    if direct := listed or ([home] if home else []):
        yield (
            "These workspaces need rows only for what they declare.",
            {
                "direct-only": [pattern_for(workspace.folder) for workspace in direct],
                **({"members": True} if listed else {}),
                **scope,
            },
        )
