"""Path patterns, anchored at the root."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cache

from guards.repo import paths

WILDCARD = re.compile(r"[*?\[]")
# The match state of a path that lies under a folder which the whole pattern matches.
_BELOW = -1


class Glob:
    """One pattern: `*` stays within a folder and `**` crosses folders."""

    def __init__(self, text: str) -> None:
        self.text = text
        parts = [part for part in text.split("/") if part not in ("", ".")]
        # `**.md` is read as people mean it: `**/*.md`.
        self._parts = [
            piece
            for part in parts
            for piece in (("**", part[1:]) if part.startswith("**") and part != "**" else (part,))
        ]
        # A trailing `**` adds nothing, since a folder covers everything below it.
        stem = "/".join(parts[:-1] if parts[-1:] == ["**"] else parts)
        self._folder = None if WILDCARD.search(stem) else stem
        # A substring of every covered path. Testing for it first rules out most paths cheaply.
        self._fragment = "" if "[" in stem else max(re.split("[*?/]", stem), key=len)
        # The match states in which a path is covered.
        self._ends = frozenset({len(self._parts), _BELOW})
        # A tree repeats few names, such as `src` and `README.md`.
        self._step = cache(self._next_state)
        self._states: dict[str, frozenset[int]] = {"": self._past_globstars({0})}

    def names(self, path: str) -> bool:
        """Whether the pattern stands for exactly this path."""
        return path == "/".join(self._parts) or len(self._parts) in self._state(path)

    def covers(self, path: str) -> bool:
        """Whether the pattern stands for this path or for a folder above it."""
        return bool(self.select([path]))

    def select(self, candidates: Iterable[str]) -> list[str]:
        """The candidates that the pattern covers."""
        if self._folder is not None:
            exact, prefix = self._folder, paths.child(self._folder, "")
            return [path for path in candidates if path.startswith(prefix) or path == exact]
        return [
            path for path in candidates if self._fragment in path and self._state(path) & self._ends
        ]

    def _state(self, path: str) -> frozenset[int]:
        """The indexes of the parts that may match next after `path`, as in an NFA.

        Tracking all of them at once avoids backtracking.
        """
        unseen = []
        while path not in self._states:
            unseen.append(path)
            path = paths.parent(path)
        state = self._states[path]
        for below in reversed(unseen):
            state = self._states[below] = self._step(state, paths.base_name(below))
        return state

    def _next_state(self, state: frozenset[int], name: str) -> frozenset[int]:
        following = {_BELOW} if state & self._ends else set()
        for index in state - self._ends:
            if self._parts[index] == "**":
                following.add(index)
            elif _name_matcher(self._parts[index]).match(name):
                following.add(index + 1)
        return self._past_globstars(following)

    def _past_globstars(self, state: set[int]) -> frozenset[int]:
        for index, part in enumerate(self._parts):
            if part == "**" and index in state:
                state.add(index + 1)
        return frozenset(state)


_glob = cache(Glob)


@cache
def _name_matcher(part: str) -> re.Pattern[str]:
    return re.compile(translate(part))


class Patterns:
    """A list of patterns. A folder covers all below it, `!` negates, and the last match wins."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = tuple(texts)
        self._rules = [(not text.startswith("!"), _glob(text.removeprefix("!"))) for text in texts]
        # If the first pattern is negated, every path is covered to begin with.
        self._default = bool(self._rules) and not self._rules[0][0]

    def covers(self, path: str) -> bool:
        return next((on for on, glob in self._rules[::-1] if glob.covers(path)), self._default)

    def names(self, path: str) -> bool:
        """Like `covers`, but a folder stands only for itself."""
        return next((on for on, glob in self._rules[::-1] if glob.names(path)), self._default)

    def select(self, candidates: Sequence[str]) -> list[str]:
        return self.select_with_unmatched(candidates)[0]

    def select_with_unmatched(self, candidates: Sequence[str]) -> tuple[list[str], list[int]]:
        """The covered candidates in order, and the indexes of the patterns that match none."""
        chosen = set(candidates) if self._default else set()
        unmatched = []
        for index, (on, glob) in enumerate(self._rules):
            matched = glob.select(candidates)
            if not matched:
                unmatched.append(index)
            if on:
                chosen.update(matched)
            else:
                chosen.difference_update(matched)
        return list(filter(chosen.__contains__, candidates)), unmatched
