"""Symlinks that only git knows of, followed as the system would follow them."""

from collections.abc import Callable, Set
from pathlib import Path, PurePath

from guards.errors import Unreadable
from guards.repo import paths

_MOST_LINKS = 40


def symlink_loop(path: str) -> Unreadable:
    return Unreadable(path, "cannot open the file: it is a symlink loop")


class Links:
    """`content` gives the bytes of one of the `links`, which are the path that it leads to."""

    def __init__(self, root: Path, links: Set[str], content: Callable[[str], bytes]) -> None:
        self.paths = links
        self._top = list(root.parts)
        self._content = content

    def lie_on(self, path: str) -> bool:
        return bool(self.paths) and not self.paths.isdisjoint((path, *paths.ancestors(path)))

    def follow(self, path: str) -> str | None:
        """Where the path leads. None if that is outside the root. Raises `Unreadable`."""
        if not self.lie_on(path):
            return path
        top = self._top
        reached, ahead, followed = top.copy(), path.split("/")[::-1], 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                del reached[max(len(reached) - 1, 1) :]
                continue
            reached.append(part)
            here = "/".join(reached[len(top) :])
            if here in self.paths and reached[: len(top)] == top:
                followed += 1
                if followed > _MOST_LINKS:
                    raise symlink_loop(path)
                target = PurePath(paths.decode(self._content(here)))
                reached = [] if target.anchor else reached[:-1]
                ahead += target.parts[::-1]
        return "/".join(reached[len(top) :]) if reached[: len(top)] == top else None
