"""Failures that would recur in other workspaces, so that none is waited for again."""

import re
from contextlib import suppress

from guards.cargo.local_graph import path_closure
from guards.cargo.model import Model
from guards.cargo.source import Source, parse_origin
from guards.cargo.workspace import Workspace
from guards.toolchain.runner import TIMED_OUT

# One may be the fault of its workspace. A second one is that of cargo or the network.
_MOST_WAITS = 2
_GIT_FAILURE = re.compile(r"^ +[Uu]nable to update (\S+://\S+)$", re.MULTILINE)
_NO_SUCH_REFERENCE = re.compile(r"failed to find (branch|tag)|revspec|find remote ref|not our ref")
_REGISTRY_FAILURE = re.compile(r"[Uu]nable to update registry|failed to download from")


class Outages:
    def __init__(self, model: Model) -> None:
        self._model = model
        # Cargo's error, by the URL of a git repository or by one of its references.
        self._errors: dict[str | Source, str] = {}
        self._waits: list[str] = []

    def add(self, workspace: Workspace, error: str) -> None:
        if TIMED_OUT in error:
            self._waits.append(error)
            self._errors |= {source.url: error for source in self._git_sources(workspace)}
        elif failure := _GIT_FAILURE.search(error):
            # What is no URL matches no other workspace's source.
            with suppress(ValueError):
                source = parse_origin(f"git+{failure[1]}").source
                self._errors[source if _NO_SUCH_REFERENCE.search(error) else source.url] = error
        elif _REGISTRY_FAILURE.search(error):
            self._waits.append(error)

    def error_in(self, workspace: Workspace) -> str:
        """The error that cargo would give there too, if one is known."""
        for source in self._git_sources(workspace) if self._errors else ():
            if error := self._errors.get(source) or self._errors.get(source.url):
                return error
        return self._waits[0] if len(self._waits) >= _MOST_WAITS else ""

    def _git_sources(self, workspace: Workspace) -> list[Source]:
        if lock := self._model.live_lock(workspace):
            sources = [package.source for package in lock.git_packages]
        else:
            crates, _ = path_closure(self._model, workspace)
            sources = [d.pin.source for crate in crates for d in crate.dependencies]
        return [source for source in sources if source and source.is_git]
