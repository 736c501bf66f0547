"""A key such as `toolchain.channel`, `features."ghcr.io/x/rust:1".version` or `bin[0].name`."""

import re

from guards.repo.toml_spans import KeyPath

_PART = r"""\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s."'\[\]]++))\s*+((?:\[(?:\d++|\*)\])*+)(\.|\Z)"""


class DottedKey:
    def __init__(self, text: str) -> None:
        self.text = text
        # None stands for any key or item.
        self._parts: list[str | None] = []
        at, more = 0, True
        while more:
            match = re.compile(_PART).match(text, at)
            if not match:
                raise ValueError(
                    f"`{text[:80]}` is not a dotted key; "
                    'quote a part that has a dot or a space, as in `a."b.c".d`'
                )
            double, single, bare, indexes, more_text = match.groups()
            self._parts.append(None if bare == "*" else bare or double or single or "")
            self._parts += [None if i == "*" else i for i in re.findall(r"\d+|\*", indexes)]
            at, more = match.end(), bool(more_text)

    @property
    def items(self) -> "DottedKey":
        """The key for all that lies right below this one."""
        return DottedKey(f"{self.text}.*")

    def may_be_in(self, text: str) -> bool:
        """False if the text lacks a word that the key needs."""
        return all(part in text for part in self._parts if part and not part.isdigit())

    def leads_through(self, path: KeyPath) -> bool:
        return len(path) <= len(self._parts) and all(
            part in (None, str(step)) for part, step in zip(self._parts, path, strict=False)
        )

    def names(self, path: KeyPath) -> bool:
        return len(path) == len(self._parts) and self.leads_through(path)

    def paths_in(self, data: object) -> list[tuple[KeyPath, object]]:
        """All that the key names in a parsed document."""
        level: list[tuple[KeyPath, object]] = [((), data)]
        for part in self._parts:
            level = [
                ((*path, step), item)
                for path, value in level
                if isinstance(value, dict | list)
                for step, item in (value.items() if isinstance(value, dict) else enumerate(value))
                if part in (None, str(step))
            ]
        return level
