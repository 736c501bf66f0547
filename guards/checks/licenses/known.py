"""The crates that the repository names anywhere, in a covered workspace or not."""

import re
from collections.abc import Iterable
from functools import cached_property

from guards.cargo.lock import Package
from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.errors import Unreadable


class KnownCrates:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def locked(self) -> set[Package]:
        """The distinct entries of all live locks."""
        return set[Package]().union(*(lock.packages for lock in self.model.live_locks.values()))

    @cached_property
    def _locked_names(self) -> set[str]:
        return {package.name.lower() for package in self.locked}

    @cached_property
    def held(self) -> dict[str, list[Package]]:
        """By lowercase name, what any live lock holds, and each in-tree crate."""
        local = (Package(c.name, c.version) for c in self.model.crates if c.version)
        distinct = {(p.order, p.commit): p for p in sorted({*self.locked, *local}, key=_spelling)}
        by_name: dict[str, list[Package]] = {}
        for key in sorted(distinct):
            by_name.setdefault(distinct[key].name.lower(), []).append(distinct[key])
        return by_name

    @cached_property
    def _declared_names(self) -> set[str]:
        manifests = self.model.manifests
        names = {declaration.crate for m in manifests for declaration in m.declarations}
        return {name.lower() for name in names.union(manifest.name for manifest in manifests)}

    def is_named(self, name: str) -> bool:
        """Whether a checked lock or manifest names the crate, given in lowercase."""
        return name in self._locked_names or name in self._declared_names

    def key_of(self, name: str) -> str:
        """The crate that a row's name means, in lowercase. People mix up `-` and `_`."""
        key = name.lower()
        return key if self.is_named(key) else self._by_hyphenated.get(key.replace("_", "-"), key)

    @cached_property
    def _by_hyphenated(self) -> dict[str, str]:
        return {
            name.replace("_", "-"): name
            for name in sorted({*self._locked_names, *self._declared_names})
        }

    def may_be_hidden(self, name: str) -> bool:
        """Whether a lock or manifest that is not understood may name the crate."""
        return self._hidden is None or name.replace("_", "-") in self._hidden

    @cached_property
    def _hidden(self) -> set[str] | None:
        if self.model.left_out:
            return None
        words = self.words_in([*self.unread_locks, *self.broken_manifests])
        return None if words is None else {word.replace("_", "-") for word in words}

    @cached_property
    def unread_locks(self) -> list[str]:
        return sorted(self.model.lock_paths - {k.path for k in self.model.live_locks.values()})

    @cached_property
    def broken_manifests(self) -> list[str]:
        return [path for path in self.model.files.named(MANIFEST) if path in self.model.read_errors]

    def words_in(self, files: Iterable[str]) -> set[str] | None:
        """None if one of the files can't even be opened."""
        words: set[str] = set()
        for path in files:
            file = self.model.files.text(path)
            if isinstance(file, Unreadable):
                return None
            words.update(re.findall(r"[\w-]+", file.text.lower()) if file else ())
        return words


def _spelling(package: Package) -> str:
    return package.origin.url if package.origin else ""
