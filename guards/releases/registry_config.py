"""What cargo's config says of a registry: where its index is, and the minimum age."""

import os
import re
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from guards.cargo.config import ConfigFile, cargo_home, config_files
from guards.cargo.source import CRATES_IO, Origin, canonical_url
from guards.errors import CannotRun

_DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30}
_DURATION = re.compile(rf"(\d{{1,6}}) ?({'|'.join(_DAYS)})s?|0")


class IndexPlace(NamedTuple):
    """A remote index has a `url`, a local registry a `folder`, and vendored sources neither."""

    url: str = ""
    folder: Path | None = None


class RegistryConfig:
    """All the config that cargo reads in a folder, the user's own included."""

    def __init__(self, files: list[ConfigFile]) -> None:
        self._files = files
        self.min_publish_age = cache(self._find_min_publish_age)

    def index_of(self, origin: Origin) -> IndexPlace:
        """Returns where the registry's index is, after source replacement."""
        url = origin.spelled().removeprefix("registry+")
        name = self.source_name(origin)
        # Stop at a cycle of replacements. Cargo reports that itself.
        seen = set()
        while name not in seen and (other := self._value("source", name, "replace-with")):
            seen.add(name)
            name = other
            if found := self._find("source", name, "local-registry"):
                return IndexPlace(folder=found[0].parent.parent / found[1] / "index")
            url = self._value("source", name, "registry") or self.index_url(name)
        return IndexPlace(url)

    def source_name(self, origin: Origin) -> str:
        """Returns the name of the registry's `[source]` table, or "" if it has none."""
        return "crates-io" if origin.source == CRATES_IO else self._named("source", origin)

    def index_url(self, registry: str) -> str:
        """Returns the index URL of a named registry, or "" if no config defines it."""
        return self._setting("registries", registry, "index")

    def _find_min_publish_age(self, origin: Origin) -> timedelta:
        if self._setting("resolver", "incompatible-publish-age") == "allow":
            return timedelta()
        name = "crates-io" if origin.source == CRATES_IO else self._named("registries", origin)
        own = self._setting("registries", name, "min-publish-age")
        text = own or self._setting("registry", "global-min-publish-age")
        match = _DURATION.fullmatch(text.strip() or "0")
        if not match:
            raise CannotRun(f"cargo's minimum publish age `{text[:80]}` is not such as `7 days`")
        return timedelta(days=int(match[1]) * _DAYS[match[2]] if match[1] else 0)

    @cached_property
    def is_offline(self) -> bool:
        return self._setting("net", "offline").lower() == "true"

    def _named(self, table: str, origin: Origin) -> str:
        """The name under which the table lists the registry."""
        for _, data in self._files:
            entries = data.get(table)
            if not isinstance(entries, dict):
                continue
            for name in entries:
                url = self._value(table, name, "registry" if table == "source" else "index")
                if "://" in url and canonical_url(url.removeprefix("sparse+")) == origin.source.url:
                    return str(name)
        return ""

    def _setting(self, *key: str) -> str:
        variable = "_".join(("cargo", *key)).upper().replace("-", "_")
        return os.environ.get(variable) or self._value(*key)

    def _value(self, *key: str) -> str:
        found = self._find(*key)
        return found[1] if found else ""

    def _find(self, *key: str) -> tuple[Path, str] | None:
        for path, data in self._files:
            value: Any = data
            for part in key:
                value = value.get(part) if isinstance(value, dict) else None
            if value is not None:
                return path, str(value)
        return None


class RegistryConfigs:
    """Folders that have the same files share one `RegistryConfig`."""

    def __init__(self) -> None:
        self._files_in = cache(config_files)
        self._by_files: dict[tuple[Path, ...], RegistryConfig] = {}

    def at(self, folder: Path) -> RegistryConfig:
        folders = [*(above / ".cargo" for above in (folder, *folder.parents)), cargo_home()]
        files = [file for each in folders for file in self._files_in(each)]
        return self._by_files.setdefault(tuple(file.path for file in files), RegistryConfig(files))
