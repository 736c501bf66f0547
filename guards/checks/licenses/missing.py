"""The `missing-row` findings: who pulls each crate in, and which file brings most of them."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from guards.cargo.lock import Lock, Package, breadth_first
from guards.checks.licenses import FIX_COMMAND, MISSING
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.usage import Usage, Use
from guards.config.config import Config
from guards.finding import Finding
from guards.words import some_of

# A longer chain of dependencies is shown without its middle.
_ENDS_SHOWN = 8


def missing_findings(inventory: Inventory, usage: Usage, config: Config) -> Iterator[Finding]:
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
        # One new example brings dozens of crates, and so is the cause of them all.
        widest = min((use.path for use in uses), key=lambda path: (-brought[path], path))
        yield Finding(
            MISSING,
            name,
            f"{name} has no row in {inventory.path}; {_reason(uses, locked)}",
            f"`{FIX_COMMAND}` adds the row",
            tuple(map(usage.location, every_use[name])),
            fixable=True,
            notes=(f"through {' -> '.join(chain)}",) if len(chain) > 2 else (),
            cause=f"{widest} has crates with no row in {inventory.path}",
        )


def _reason(uses: list[Use], locked: list[tuple[Lock, Package]]) -> str:
    askers = {use.member.name for use in uses if use.member and use.dependency}
    askers.update(asker.name for lock, package in locked for asker in lock.dependents(package))
    if askers:
        return f"it is pulled in by {some_of(sorted(askers))}"
    return f"{locked[0][0].path} holds it" if locked else "it is a workspace member"


def _chains(lock: Lock) -> dict[Package, tuple[str, ...]]:
    """For each package, the shortest way to it from one of the repository's own crates."""
    below = breadth_first((p for p in lock.packages if not p.source), lock.dependencies)
    chains: dict[Package, tuple[str, ...]] = {}
    for package, asker in below.items():
        chain = (*(chains[asker] if asker else ()), package.name)
        is_long = len(chain) > 2 * _ENDS_SHOWN + 1
        chains[package] = (*chain[:_ENDS_SHOWN], "...", *chain[-_ENDS_SHOWN:]) if is_long else chain
    return chains
