"""A small advisory database in a git repository, laid out as RustSec's is."""

import json

from tests.support.repository import Repository


class AdvisoryDatabase:
    def __init__(self, folder, env):
        self.folder = folder
        self._env = env
        self._count = 0

    def write(self, crate, patched="", unaffected="", *, id_=None, os=(), **keys):
        """`patched` and `unaffected` list requirements, with `|` between them. Returns the id."""
        self._count += 1
        id_ = id_ or f"RUSTSEC-2025-{9000 + self._count}"
        head = {"id": id_, "package": crate, "date": "2025-03-01", **keys}
        lists = {"patched": patched, "unaffected": unaffected}
        lines = [
            "```toml",
            "[advisory]",
            *(f"{key} = {json.dumps(value)}" for key, value in head.items()),
            f"[affected]\nos = {json.dumps(os)}",
            "[versions]",
            *(f"{k} = {json.dumps([*filter(None, v.split('|'))])}" for k, v in lists.items()),
            "```\n\n# Reads past a buffer\n\nDetails.\n",
        ]
        path = self.folder / "crates" / crate / f"{id_}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines), "utf-8")
        return id_

    def add(self, *arguments, **keys):
        id_ = self.write(*arguments, **keys)
        self.commit()
        return id_

    def commit(self, date=None):
        Repository(self.folder, self._env | ({"GIT_COMMITTER_DATE": date} if date else {})).commit()
