"""Every guard. One is loaded only when the config or the command line names it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module
from typing import TypeVar

from guards.checks import every_run
from guards.checks.guard import Guard, package_of
from guards.config.config import config_shape
from guards.config.section import optional
from guards.finding import Code

# In the order of the report.
NAMES = (
    "lock-parity",
    "lock-health",
    "shared-pins",
    "published-crates",
    "manifest-parity",
    "advisories",
    "licenses",
    "api-paths",
    "pin-copies",
    "name-lists",
    "text-rules",
    "ffi-signatures",
    "kernel-launches",
)
# The others run when they are configured.
ALWAYS_RUN = ("lock-parity", "lock-health")
# Each fix comes after those that change its input, so that one run of `--fix` is enough: edits of
# manifests come before the locks are refreshed, and the license inventory follows the locks.
# `pin-copies` runs twice, because it may edit a manifest and may also copy a version from a lock.
FIX_ORDER = (
    "pin-copies",
    "shared-pins",
    "lock-health",
    "advisories",
    "pin-copies",
    "manifest-parity",
    "api-paths",
    "licenses",
    "text-rules",
)

_Value = TypeVar("_Value")


class _ByGuard(Mapping[str, _Value]):
    def __init__(self, load: Callable[[str], _Value]) -> None:
        self._load = load

    def __getitem__(self, name: str) -> _Value:
        if name not in NAMES:
            raise KeyError(name)
        return self._load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)


class _Codes(Mapping[str, Code]):
    def __getitem__(self, name: str) -> Code:
        return {code.name: code for code in codes_of(name.partition("/")[0])}[name]

    def __iter__(self) -> Iterator[str]:
        return (code.name for guard in CODE_PREFIXES for code in codes_of(guard))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def codes_of(guard: str) -> Collection[Code]:
    if guard in NAMES:
        return GUARDS[guard].codes
    return [code for code in every_run.CODES if code.name.startswith(f"{guard}/")]


CODE_PREFIXES = ("files", "config", *NAMES)
GUARDS: Mapping[str, Guard] = _ByGuard(lambda name: import_module(package_of(name)).GUARD)
CODES: Mapping[str, Code] = _Codes()
CONFIG_SHAPE = config_shape(
    _ByGuard(lambda name: optional(GUARDS[name].config, GUARDS[name].purpose)), CODES
)
