"""Failures that would recur in other workspaces, so that none is waited for twice."""

import re
from contextlib import suppress

from guards.cargo.local_graph import git_sources
from guards.cargo.model import Model
from guards.cargo.source import Source, parse_origin
from guards.cargo.workspace import Workspace
from guards.toolchain.cargo_errors import TIMED_OUT

# One may be the fault of its workspace. A second one is that of cargo or the network.
_MOST_WAITS = 2
_GIT_FAILURE = re.compile(r"^ +[Uu]nable to update (\S+://\S+)$", re.MULTILINE)
_NO_SUCH_REFERENCE = re.compile(r"failed to find (branch|tag)|revspec|find remote ref|not our ref")
_REGISTRY_FAILURE = re.compile(
    r"[Uu]nable to update registry|failed to download from|download of \S+ failed"
)


class Outages:
    def __init__(self) -> None:
        # Cargo's error, by the URL of a git repository or by one of its references.
        self._errors: dict[str | Source, str] = {}
        self._waits: list[str] = []
        self._registry = ""

    def add(self, model: Model, workspace: Workspace, error: str) -> str:
        """Returns the error in words that are the same for every workspace that meets it."""
        if TIMED_OUT in error:
            self._waits.append(error)
            self._errors |= {source.url: error for source in git_sources(model, workspace)}
        elif failure := _GIT_FAILURE.search(error):
            # What is no URL matches no other workspace's source.
            with suppress(ValueError):
                source = parse_origin(f"git+{failure[1]}").source
                key = source if _NO_SUCH_REFERENCE.search(error) else source.url
                return self._errors.setdefault(key, f"error: {error[failure.start() :].lstrip()}")
        elif _REGISTRY_FAILURE.search(error):
            self._registry = self._registry or error
        return error

    @property
    def hang(self) -> str:
        """The error of a cargo that is not worth another call."""
        return self._waits[0] if len(self._waits) >= _MOST_WAITS else ""

    def error_in(self, model: Model, workspace: Workspace, needs_registry: bool) -> str:
        """What cargo would say there too, should it need the network."""
        for source in git_sources(model, workspace) if self._errors else ():
            if error := self._errors.get(source) or self._errors.get(source.url):
                return error
        return self._registry if needs_registry else ""
