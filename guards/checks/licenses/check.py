"""Checking the inventory against the workspaces, and both against the policy."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from guards.cargo.lock import Lock, Package, breadth_first
from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match
from guards.checks.licenses import FIX_COMMAND, MISSING, OUTDATED, UNUSED, LicensesEntry, stale_rows
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.policy import Policy
from guards.checks.licenses.policy_findings import license_findings, source_findings
from guards.checks.licenses.usage import Usage, Use, load_inventory
from guards.config.config import Config
from guards.finding import Finding, Undecided
from guards.repo.files import Reader
from guards.words import some_of

# A longer chain of dependencies is shown without its middle.
_ENDS_SHOWN = 8


def check(model: Model, config: Config) -> Outcome:
    (section,) = config.entries(LicensesEntry)
    reader = Reader(model.files)
    usage = Usage(model, section)
    policy = Policy(reader, section, usage.workspaces)
    counts = {"workspaces": len(usage.workspaces), "crates": len(usage.crate_names), "rows": 0}
    results = [*usage.config_findings, *policy.config_findings, *usage.undecided()]

    if policy.sources:
        judged, counts["sources"] = source_findings(usage, policy.sources, policy.path)
        results += judged

    if loaded := reader.take(load_inventory(usage, section)):
        inventory = loaded.inventory
        counts["rows"] = len(inventory.rows)
        if not loaded.exists:
            message = f"the inventory {inventory.path} does not exist"
            absent = no_match(section.location("inventory"), inventory.path, message)
            results.append(absent._replace(help=f"`{FIX_COMMAND}` creates it", fixable=True))
        results += _missing_findings(inventory, usage, config)
        results += license_findings(inventory, usage, policy)
        results += _unused_findings(inventory, usage)
        if stale_rows.checks_versions(section, inventory):
            results += _outdated_findings(inventory, usage, section)

    undecided = [result for result in results if isinstance(result, Undecided)]
    return Outcome(
        [result for result in results if isinstance(result, Finding)],
        counts | ({"undecided": len(undecided)} if undecided else {}),
        [*model.read_errors.values(), *reader.errors.values()],
        undecided,
    )


def _unused_findings(inventory: Inventory, usage: Usage) -> Iterator[Finding | Undecided]:
    unused, undecided = stale_rows.unused_rows(inventory, usage.known)
    yield from undecided
    for key, rows in unused.items():
        name = stale_rows.crate_name(inventory, usage.known, key)
        yield Finding(
            UNUSED,
            name,
            f"{name[:200]} has a row, but no lock or manifest names it",
            f"`{FIX_COMMAND} --prune` removes the row",
            tuple(inventory.location(r, "name", inventory.cell(r, "version")) for r in rows),
            fixable=True,
            cause=f"{inventory.path} has rows for crates that no lock or manifest names",
        )


def _outdated_findings(
    inventory: Inventory, usage: Usage, section: LicensesEntry
) -> Iterator[Finding | Undecided]:
    roles = [role for role in ("version", "source") if role in inventory.columns]
    if not roles:
        message = f"`check-versions` is on, but {inventory.path} has no version or source column"
        yield no_match(section.location("check-versions"), "check-versions", message)
        return
    outdated, undecided = stale_rows.outdated_rows(inventory, usage.known)
    yield from undecided
    for key, entries in outdated.items():
        held, locations = usage.known.held[key], []
        moved = False
        for row, _ in entries:
            stated = stale_rows.StatedPin(inventory, row)
            is_source = not any(map(stated.has_source_of, held))
            role = "source" if is_source else roles[0]
            locations.append(inventory.location(row, role, inventory.cell(row, role)))
            moved = moved or is_source
        states = dict.fromkeys(
            f"{p.short_pin} from {p.where_from}" if moved else p.short_pin for p in held
        )
        is_spare = any(entry.successor is None for entry in entries)
        yield Finding(
            OUTDATED,
            held[0].name,
            f"the row for {held[0].name} is out of date: the locks hold {some_of(states)}",
            f"other rows state what is locked, so `{FIX_COMMAND} --prune` removes the spare one"
            if is_spare
            else f"`{FIX_COMMAND}` updates the row",
            tuple(locations),
            fixable=True,
            cause="" if is_spare else f"{inventory.path} has rows that are behind the locks",
        )


def _missing_findings(inventory: Inventory, usage: Usage, config: Config) -> Iterator[Finding]:
    every_use = usage.uses(inventory.by_name)
    counted = {
        name: [use for use in uses if not config.is_allowed(MISSING, name, use.path)] or uses
        for name, uses in every_use.items()
    }
    brought = Counter(path for uses in counted.values() for path in {use.path for use in uses})
    chains = cache(_chains)
    for name, uses in counted.items():
        locked = [(usage.locks[u.workspace], u.package) for u in uses if u.package and not u.member]
        chain = chains(locked[0][0]).get(locked[0][1], ()) if locked else ()
        # One new example can bring in dozens of crates, so group them under the file that brings
        # most.
        widest = min((use.path for use in uses), key=lambda path: (-brought[path], path))
        yield Finding(
            MISSING,
            name,
            f"{name} has no row in {inventory.path}; {_why_needed(uses, locked)}",
            f"`{FIX_COMMAND}` adds the row",
            tuple(map(usage.location, every_use[name])),
            fixable=True,
            notes=(f"through {' -> '.join(chain)}",) if len(chain) > 2 else (),
            cause=f"{widest} has crates with no row in {inventory.path}",
        )


def _why_needed(uses: list[Use], locked: list[tuple[Lock, Package]]) -> str:
    askers = {use.member.name for use in uses if use.member and use.dependency}
    askers.update(asker.name for lock, package in locked for asker in lock.dependents(package))
    if askers:
        return f"it is pulled in by {some_of(sorted(askers))}"
    return f"{locked[0][0].path} holds it" if locked else "it is a workspace member"


def _chains(lock: Lock) -> dict[Package, tuple[str, ...]]:
    """Map each package to the shortest dependency chain that leads to it from a local crate."""
    below = breadth_first((p for p in lock.packages if not p.source), lock.dependencies)
    chains: dict[Package, tuple[str, ...]] = {}
    depth: dict[Package, int] = {}
    for package, nearest in below.items():
        depth[package] = depth[nearest] + 1 if nearest else 0
        # Of several chains that are equally short, take the dependent that is first in the lock.
        askers = (p for p in lock.dependents(package) if depth.get(p) == depth[package] - 1)
        chain = (*(chains[next(askers)] if nearest else ()), package.name)
        is_long = len(chain) > 2 * _ENDS_SHOWN + 1
        chains[package] = (*chain[:_ENDS_SHOWN], "...", *chain[-_ENDS_SHOWN:]) if is_long else chain
    return chains
