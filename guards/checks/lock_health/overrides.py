"""Whether a lock shows the `[patch]` and `[replace]` entries that its workspace has now."""

from collections.abc import Iterator
from contextlib import suppress

from guards.cargo.lock import Lock, Package
from guards.cargo.manifest import Declaration, replaced_package
from guards.cargo.model import Model
from guards.cargo.source import CRATES_IO, Source, canonical_url
from guards.cargo.workspace import Workspace
from guards.checks.lock_health.cause import Cause


def is_from(lock: Lock, package: Package, source: Source | None) -> bool:
    if source is None or package.source is None:
        return False
    # Formats 1 and 2 do not tell the branch `master` from the default branch.
    is_lax = lock.format < 3 and source[2:] == ("branch", "master")
    return package.source == source or (is_lax and package.source == Source("git", source.url))


class Overrides:
    def __init__(self, model: Model, workspace: Workspace, lock: Lock) -> None:
        self._model = model
        self._settings = workspace.settings
        self._lock = lock
        self.by_crate: dict[str, list[Declaration]] = {}
        for override in workspace.overrides:
            self.by_crate.setdefault(override.crate, []).append(override)

    def is_patch_for(self, package: Package, source: Source | None) -> bool:
        """Whether the entry is what a `[patch]` puts in the place of that source's crate."""
        return any(
            self._stands_in(package, patch)
            and (source is None or self._settings.patched_url(patch) in (None, source.url))
            for patch in self.by_crate.get(package.name, ())
            if patch.kind == "patch"
        )

    def causes(self) -> Iterator[Cause]:
        for name, overrides in self.by_crate.items():
            for patch in (override for override in overrides if override.kind == "patch"):
                yield from self._patch_causes(patch)
            yield from self._replace_causes(name, [o for o in overrides if o.kind == "replace"])

    def _stands_in(self, package: Package, override: Declaration) -> bool:
        """Whether the entry is what a `[patch]` or `[replace]` line leads to."""
        pin = override.pin
        if pin is None or package.name != override.crate:
            return False
        if pin.form == "path":
            return package.source is None
        source = self._settings.source_of(pin)
        is_there = is_from(self._lock, package, source) if source else package.is_registry
        return is_there and pin.accepts(package.version)

    def _patch_causes(self, patch: Declaration) -> Iterator[Cause]:
        """A lock lists every patch, as a package or as unused."""
        name, lock, pin = patch.crate, self._lock, patch.pin
        held = [p for p in (*lock.named(name), *lock.unused_patches) if self._stands_in(p, patch)]
        crate = self._model.crate(pin.folder) if pin and pin.form == "path" else None
        who = f"the [patch] for {name}"
        if not held:
            yield Cause(name, who, "is new, or leads elsewhere", next(iter(lock.named(name)), None))
        elif crate and all(crate.version not in (None, package.version) for package in held):
            yield Cause(name, name, f"is now version {crate.version}", lock.local(name, None))
        elif crate or len(held) == 1:
            # Cargo keeps a locked copy beside the patch only at another version.
            version = crate.version if crate else held[0].version
            url = self._settings.patched_url(patch)
            for original in lock.named(name):
                is_patched = original.source and original.source.url == url
                if is_patched and original.version == version and original not in held:
                    yield Cause(name, who, "is not in use yet", original)

    def _replace_causes(self, name: str, replacements: list[Declaration]) -> Iterator[Cause]:
        for held in self._lock.named(name):
            fitting = [replacement for replacement in replacements if _replaces(replacement, held)]
            stand_in = self._lock.follow(held.replace) if held.replace else None
            if fitting and not held.replace:
                yield Cause(name, f"a [replace] for {name}", "is new", held)
            elif stand_in and not any(self._stands_in(stand_in, each) for each in replacements):
                what = "leads elsewhere" if fitting else "is gone"
                yield Cause(name, f"the [replace] for {name}", what, stand_in)


def _replaces(replacement: Declaration, package: Package) -> bool:
    if package.source is None or replaced_package(replacement.key)[1] != package.version.text:
        return False
    url = replacement.key.rpartition("#")[0]
    with suppress(ValueError):
        plain = url.removeprefix(f"{package.source.kind}+")
        return package.source.url == (canonical_url(plain) if url else CRATES_IO.url)
    return False
