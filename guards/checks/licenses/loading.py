"""From the `[licenses]` table to the files that it names."""

from typing import NamedTuple

from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.sheet import SheetFile, written
from guards.checks.licenses.usage import Usage
from guards.errors import Unreadable, attempt

_NEW_HEADERS = {
    "name": "Package Name",
    "version": "Version",
    "license": "License (SPDX)",
    "source": "Source",
    "repository": "Repository URL",
    "description": "Description",
}


class Loaded(NamedTuple):
    inventory: Inventory
    exists: bool


def load_inventory(usage: Usage, section: LicensesEntry) -> Loaded | Unreadable:
    """A file that is absent or blank reads as a bare header."""
    files, path = usage.model.files, section.inventory
    headers, encoding = section.columns.by_role, section.encoding

    def read() -> Loaded:
        data = files.tree.read(path)
        if data is None and files.tree.is_link(path):
            raise Unreadable(path, "it is behind a symlink that leads to no file within the root")
        file = SheetFile(path, data or b"", encoding)
        if data and file.text.strip():
            inventory = Inventory(path, data, headers, encoding)
            inventory.group_rows(usage.known.key_of)
            return Loaded(inventory, exists=True)
        delimiter = "\t" if path.lower().endswith(".tsv") else ","
        titles = [*(_NEW_HEADERS | headers).values(), "Notes"]
        header = delimiter.join(map(written, titles)) + file.newline
        bare = Inventory(path, file.encode(file.storable(header)), headers, encoding)
        return Loaded(bare, exists=data is not None)

    return attempt(read)
